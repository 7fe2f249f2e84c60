#pragma once

#include <map>

#include "pvisor/control/protocol.hpp"
#include "pvisor/os/files.hpp"

namespace pvisor::launcher {

/// A resolv.conf that sends every lookup, as it was written, to the router.
std::string guest_resolv_conf();
/// The files of the host's /etc that would mislead a workload, each with what it is shown instead.
/// `aliases` lead to its own loopback first, as localhost does.
PathMap<std::string> guest_files(const policy::Policy& policy, std::string_view hosts_file,
                                 std::span<const policy::Host> aliases);

}  // namespace pvisor::launcher
