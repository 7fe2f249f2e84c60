#pragma once

#include <poll.h>
#include <sys/ioctl.h>

#include "pvisor/sandbox/supervisor/unix_gate.hpp"

namespace pvisor::sandbox {

/// What both supervisors are: a loop over the workload's calls.
class Supervisor : public Operation {
 protected:
  Supervisor(Reactor& reactor, Fd notifications, SupervisorConfig config)
      : config_(std::move(config)),
        blocked_calls_(reactor),
        unix_gate_(config_, blocked_calls_),
        notifications_(reactor, std::move(notifications)) {
    // From Linux 6.6, this hands the processor straight from the caller to us and back.
    constexpr unsigned long set_flags = SECCOMP_IOW(4, __u64);
    ioctl(notifications_.fd(), set_flags, 1UL);
    notifications_.whenever_readable([this] { take_calls(); });
  }

  virtual void handle(const SystemCall& call) = 0;
  /// Whether nothing on the reactor is urgent.
  virtual bool may_linger() const { return false; }

  SupervisorConfig config_;
  BlockedCalls blocked_calls_;
  UnixGate unix_gate_;

 private:
  void take_calls() {
    // Receiving blocks when there is nothing to receive, whatever the descriptor's flags.
    pollfd state{.fd = notifications_.fd(), .events = POLLIN};
    // In a burst of calls, waiting right here is much quicker than through the reactor.
    const Instant start = Clock::now();
    const bool in_burst = start - std::exchange(last_turn_, start) < std::chrono::milliseconds(3);
    while (Clock::now() - start < std::chrono::milliseconds(1) &&
           poll(&state, 1, in_burst && may_linger() ? 1 : 0) == 1 && (state.revents & POLLIN) != 0) {
      if (const auto call = SystemCall::receive(state.fd)) handle_or_fail(*call);
    }
    if ((state.revents & POLLHUP) != 0) idle_ = notifications_.release();
  }

  /// Running short of descriptors or memory fails one call, and not the supervisor.
  void handle_or_fail(const SystemCall& call) {
    try {
      if (!config_.take_file_call(call)) handle(call);
    } catch (const std::exception&) {
      call.finish(errno == EMFILE || errno == ENFILE ? -errno : -ENOMEM);
    }
  }

  Watch notifications_;
  Instant last_turn_;
  Fd idle_;  // The same, once no process is left under the filter.
};

/// Where a connection to `endpoint` goes, if that is the local machine.
inline std::optional<Endpoint> as_loopback(Endpoint endpoint) {
  if (endpoint.address == IpAddress(0)) endpoint.address = loopback_v4;
  if (endpoint.address == IpAddress()) endpoint.address = loopback_v6();
  return endpoint.address.is_loopback() ? std::optional(endpoint) : std::nullopt;
}

}  // namespace pvisor::sandbox
