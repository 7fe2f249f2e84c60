#pragma once

#include <sys/types.h>

#include <functional>

namespace pvisor {

/// Like `spawn`, as PID 1 of new user, network, mount, PID and IPC namespaces. The child must wait for
/// `map_ids`.
pid_t spawn_in_namespaces(const std::function<int()>& body);
/// Lets the child be the user that we are. Root keeps every user, so that it can still own and become them.
void map_ids(pid_t child);

/// Moves this process into the network namespace of another, and into the user namespace that owns it.
void enter_network_of(pid_t process);

}  // namespace pvisor
