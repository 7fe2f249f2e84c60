#pragma once

#include "pvisor/control/sandbox_protocol.hpp"
#include "pvisor/os/fd.hpp"

namespace pvisor::sandbox {

struct Confinement {
  /// Where the supervisor hears of the calls that it must judge, or make in the workload's place.
  Fd notifications;
  /// Lets `send_with_descriptors` past the filter, to hand that descriptor to the supervisor. It is random,
  /// and is forgotten at exec.
  std::uint64_t sendmsg_token = 0;
};

/// Drops this process's privileges and filters its system calls, for good.
Confinement confine_workload(const control::SandboxSpec& spec);

}  // namespace pvisor::sandbox
