#pragma once

#include <poll.h>
#include <sys/ioctl.h>

#include <list>

#include "pvisor/sandbox/supervisor/unix_gate.hpp"

namespace pvisor::sandbox {

/// What both supervisors are: a loop over the workload's calls.
class Supervisor : public CallServer {
 public:
  void add(Fd notifications) final {
    // From Linux 6.6, this hands the processor straight from the caller to us and back.
    constexpr unsigned long set_flags = SECCOMP_IOW(4, __u64);
    ioctl(notifications.get(), set_flags, 1UL);
    const auto added = filters_.emplace(filters_.end(), reactor_, std::move(notifications));
    added->whenever_readable([this, added] { take_calls(added); });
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
  /// Whether nothing on the reactor is urgent.
  virtual bool may_linger() const { return false; }

  SupervisorConfig config_;
  BlockedCalls blocked_calls_;
  UnixGate unix_gate_;
  Askers askers_;

 private:
  void take_calls(std::list<Watch>::iterator filter) {
    // Receiving blocks when there is nothing to receive, whatever the descriptor's flags.
    pollfd state{.fd = filter->fd(), .events = POLLIN};
    // In a burst of calls, waiting right here is much quicker than through the reactor.
    const Instant start = Clock::now();
    const bool in_burst = start - std::exchange(last_turn_, start) < std::chrono::milliseconds(3);
    while (Clock::now() - start < std::chrono::milliseconds(1) &&
           poll(&state, 1, in_burst && filters_.size() == 1 && may_linger() ? 1 : 0) == 1 &&
           (state.revents & POLLIN) != 0) {
      if (const auto call = SystemCall::receive(state.fd)) handle_or_fail(*call);
    }
    if ((state.revents & POLLHUP) == 0) return;
    if (idle_.size() == 64) idle_.pop_front();
    idle_.push_back(filter->release());
    filters_.erase(filter);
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
  std::list<Watch> filters_;
  Instant last_turn_;
  std::deque<Fd> idle_;  // Those with no process left. A waiting call may still hold one's number.
};

/// Where a connection to `endpoint` goes, if that is the local machine.
inline std::optional<Endpoint> as_loopback(Endpoint endpoint) {
  if (endpoint.address == IpAddress(0)) endpoint.address = loopback_v4;
  if (endpoint.address == IpAddress()) endpoint.address = loopback_v6();
  return endpoint.address.is_loopback() ? std::optional(endpoint) : std::nullopt;
}

}  // namespace pvisor::sandbox
