#pragma once

#include <map>
#include <memory>

#include "pvisor/event/reactor.hpp"
#include "pvisor/sandbox/supervisor/system_call.hpp"

namespace pvisor::sandbox {

using SharedFd = std::shared_ptr<const Fd>;

/// Carries out calls that would block, without blocking: the caller waits, and the supervisor goes on. A
/// signal or the socket's timeout ends the wait as it would in the kernel.
class BlockedCalls {
 public:
  /// Must not block. EAGAIN, EINPROGRESS and EALREADY mean "not yet".
  using Attempt = std::function<Result()>;
  enum class Until { readable, writable, next_look };

  explicit BlockedCalls(Reactor& reactor);

  /// Finishes `call` with the attempt's result: at once for a non-blocking socket, and else when there is
  /// one.
  void perform(const SystemCall& call, SharedFd socket, Until until, Attempt attempt);

  void clear() { waiters_.clear(); }
  /// Tries again now.
  void nudge(std::uint64_t call);

 private:
  struct Waiter {
    SystemCall call;
    SharedFd socket;
    Until until;
    Attempt attempt;
    Result so_far;
    std::optional<Instant> deadline;
    Watch watch;  // A descriptor of its own, since several threads may wait on one socket.
  };

  void await_readiness(Waiter& waiter);
  void look();
  void finish(std::uint64_t call, Result result);

  Reactor& reactor_;
  Timer next_look_;
  std::map<std::uint64_t, Waiter> waiters_;
};

/// connect(2), as if the socket were non-blocking.
Result connect_now(int socket, const SocketAddress& address);

}  // namespace pvisor::sandbox
