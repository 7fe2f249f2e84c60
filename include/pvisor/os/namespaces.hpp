#pragma once

#include <sys/types.h>

#include "pvisor/base/text.hpp"

namespace pvisor {

/// Starts a program with no environment and every signal blocked. Of our own descriptors it gets `passed`. It
/// never has a copy of our memory.
///
/// In new user, mount, PID and IPC namespaces it is PID 1, has every capability, and must wait for
/// `map_ids`.
pid_t start_helper(const Strings& command, int passed, bool in_namespaces);
/// Lets the child be the user that we are. Root keeps every user, so that it can still own and become them.
/// With `as_root`, any other user is root in there.
void map_ids(pid_t child, bool as_root = false);
bool has_capability(unsigned capability);
/// `kept` has a bit for each.
void keep_only_capabilities(std::uint32_t kept);
/// Otherwise exec would drop them, as it does for any user but root.
void make_capabilities_ambient();

/// Moves this process into a network namespace with nothing in it.
void enter_new_network();
/// Moves this process into the network namespace of another, and into the user namespace that owns it.
void enter_network_of(pid_t process);

}  // namespace pvisor
