#pragma once

#include "pvisor/event/channel.hpp"
#include "pvisor/launcher/executor/job.hpp"
#include "pvisor/record/run_record.hpp"

namespace pvisor::launcher {

/// The sandbox can be made here, but not as it was asked for.
class Refused : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// The launcher's hold on an init process, and through it on the workload. Letting go ends them both.
class SandboxHandle {
 public:
  /// Returns with the sandbox complete and the workload about to start. Throws if any step of that fails.
  SandboxHandle(Reactor& reactor, const Job& job);
  SandboxHandle(const SandboxHandle&) = delete;
  ~SandboxHandle();

  Channel& init() { return *init_; }
  const record::Coverage& coverage() const { return coverage_; }
  /// The `prepared` message, with its descriptors.
  Message& report() { return report_; }

 private:
  void dismiss();

  std::optional<Channel> init_;
  pid_t process_ = 0;
  bool must_wait_;
  Message report_;
  record::Coverage coverage_;
};

}  // namespace pvisor::launcher
