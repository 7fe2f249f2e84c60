#pragma once

#include "pvisor/os/fd.hpp"

namespace pvisor::sandbox {

/// What stands between a workload and the host.
enum class Isolation {
  namespaces,  ///< Its own network. The supervisor sees only what a network namespace doesn't hold.
  broker,      ///< Nothing but the supervisor, which makes every socket.
  none,
};

/// Drops this process's privileges and filters its system calls, for good. Returns the descriptor on which
/// the supervisor hears of the calls that it must make in the workload's place.
Fd confine_workload(Isolation isolation);

}  // namespace pvisor::sandbox
