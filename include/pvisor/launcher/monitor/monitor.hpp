#pragma once

#include "pvisor/launcher/executor/executor.hpp"
#include "pvisor/launcher/monitor/asker_names.hpp"

namespace pvisor::launcher {

/// Stays with a guest from its start to its end, on behalf of the run.
class Monitor {
 public:
  class Delegate {
   public:
    virtual record::RunRecord& record() = 0;
    /// For the engine to count and log.
    virtual void note(const record::Event& event) = 0;
    virtual void attach(Launch::Attachment attachment) = 0;
    virtual void on_guest_exit(int wait_status) = 0;
    /// Something of pvisor's own has failed. It is said and recorded, and the run can no longer succeed.
    virtual void on_own_failure(std::string what) = 0;

   protected:
    ~Delegate() = default;
  };

  virtual ~Monitor() = default;

  /// `deadline` is the milliseconds for which the guest may live, or empty.
  virtual void start(const std::string& deadline) = 0;
  virtual void signal(int /*signal*/) {}
  virtual void kill() {}
  virtual void kill_sandbox() {}
  virtual void on_policy_change() {}
  virtual void name_asker(Source /*source*/, const AskerNames::Done& done) { done({}); }
  /// Runs another command beside the guest's, for the caller at the other end of the socket. Throws if it
  /// can't.
  virtual void exec(Fd /*socket*/) { fail("`pvisor exec` needs a run that pvisor started"); }
  virtual void on_link_closed() {}
};

/// For a workload that we start. To its caller pvisor then behaves like the workload itself: signals go in,
/// and stops and the exit code come out. `spared` is a child of ours that is not the workload's.
std::unique_ptr<Monitor> monitor_workload(const LaunchRequest& request, Monitor::Delegate& run,
                                          SandboxHandle& sandbox, pid_t spared);
/// For a guest that somebody else starts.
std::unique_ptr<Monitor> monitor_attached(Reactor& reactor, Monitor::Delegate& run, Launch& launch);

}  // namespace pvisor::launcher
