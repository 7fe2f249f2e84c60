#pragma once

#include "pvisor/sandbox/supervisor/supervisor.hpp"

namespace pvisor::sandbox {

/// Supervises a workload that shares the host's network. `engine` carries the broker's protocol.
std::unique_ptr<CallServer> supervise_sockets(Reactor& reactor, Fd notifications, SupervisorConfig config,
                                              Fd engine);

}  // namespace pvisor::sandbox
