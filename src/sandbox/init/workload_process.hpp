#pragma once

#include <csignal>

#include "pvisor/sandbox/vm/machine.hpp"

namespace pvisor::sandbox {

/// The workload's process, confined and waiting for `start_signal`.
struct WorkloadProcess {
  pid_t id = 0;
  Fd notifications;  ///< For the supervisor, if there is to be one.
};

inline const int start_signal = SIGRTMIN;

/// Throws if it can't be confined. `vm` is set for a VM.
WorkloadProcess fork_workload(const control::SandboxSpec& spec, std::optional<VmDescriptors>& vm);
/// Likewise, for `pvisor exec` at the other end of the socket.
WorkloadProcess fork_command_server(const control::SandboxSpec& spec, Fd& socket);

}  // namespace pvisor::sandbox
