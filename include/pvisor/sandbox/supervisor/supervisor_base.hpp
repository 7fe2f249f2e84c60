#pragma once

#include <poll.h>
#include <sys/ioctl.h>

#include <map>

#include "pvisor/sandbox/supervisor/unix_gate.hpp"

namespace pvisor::sandbox {

/// What both supervisors are: a loop over the workload's calls.
class Supervisor : public CallServer {
 public:
  void add(Fd notifications) final {
    // From Linux 6.6, this hands the processor straight from the caller to us and back.
    constexpr unsigned long set_flags = SECCOMP_IOW(4, __u64);
    ioctl(notifications.get(), set_flags, 1UL);
    const int listener = notifications.get();
    filters_.try_emplace(listener, reactor_, std::move(notifications),
                         [this, listener](short events) { take_call(listener, events); });
  }
  control::AskerReport take_askers() final { return askers_.take(); }

 protected:
  Supervisor(Reactor& reactor, Fd notifications, SupervisorConfig config)
      : config_(std::move(config)),
        blocked_calls_(reactor),
        unix_gate_(config_, blocked_calls_),
        reactor_(reactor) {
    add(std::move(notifications));
  }

  virtual void handle(const SystemCall& call) = 0;

  SupervisorConfig config_;
  BlockedCalls blocked_calls_;
  UnixGate unix_gate_;
  Askers askers_;

 private:
  void take_call(int listener, short events) {
    // Receiving blocks when there is nothing to receive, whatever the descriptor's flags.
    if (const auto call = (events & POLLIN) != 0 ? SystemCall::receive(listener) : std::nullopt)
      handle_or_fail(*call);
    if ((events & POLLHUP) == 0) return;
    if (idle_.size() == 64) idle_.pop_front();
    idle_.push_back(std::move(filters_.extract(listener).mapped().descriptor()));
  }

  /// Running short of descriptors or memory fails one call, and not the supervisor.
  void handle_or_fail(const SystemCall& call) {
    try {
      if (!config_.take_file_call(call)) handle(call);
    } catch (const std::exception&) {
      call.finish(errno == EMFILE || errno == ENFILE ? -errno : -ENOMEM);
    }
  }

  Reactor& reactor_;
  std::map<int, DirectWatch> filters_;
  std::deque<Fd> idle_;  // Those with no process left. A waiting call may still hold one's number.
};

/// Where a connection to `endpoint` goes, if that is the local machine.
inline std::optional<Endpoint> as_loopback(Endpoint endpoint) {
  if (endpoint.address == IpAddress(0)) endpoint.address = loopback_v4;
  if (endpoint.address == IpAddress()) endpoint.address = loopback_v6();
  return endpoint.address.is_loopback() ? std::optional(endpoint) : std::nullopt;
}

}  // namespace pvisor::sandbox
