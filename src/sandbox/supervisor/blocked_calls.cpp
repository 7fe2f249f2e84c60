#include "pvisor/sandbox/supervisor/blocked_calls.hpp"

#include <fcntl.h>

#include "pvisor/base/error.hpp"
#include "pvisor/os/process_tree.hpp"

namespace pvisor::sandbox {
namespace {

using namespace std::chrono_literals;

/// The kernel's own answer to a signal: it then runs the handler, and restarts the call or gives EINTR.
constexpr Result restart_after_signal = -512;

bool is_unfinished(Result result) {
  return result == -EAGAIN || result == -EINPROGRESS || result == -EALREADY;
}

/// A signal for the whole process counts only for its main thread, which is the one that the kernel picks.
bool has_signal(const SystemCall& call) {
  const std::string status = call.status();
  const auto mask = [&](const char* name) {
    return parse_number(status_field(status, name), 16).value_or(0);
  };
  const bool is_main = status_field(status, "Tgid") == status_field(status, "Pid");
  return ((mask("SigPnd") | (is_main ? mask("ShdPnd") : 0)) & ~mask("SigBlk")) != 0;
}

std::optional<Instant> deadline_of(int socket, int option) {
  timeval timeout{};
  socklen_t size = sizeof timeout;
  getsockopt(socket, SOL_SOCKET, option, &timeout, &size);
  if (timeout.tv_sec == 0 && timeout.tv_usec == 0) return std::nullopt;
  return Clock::now() + std::chrono::seconds(std::min<time_t>(timeout.tv_sec, 1 << 30)) +
         std::chrono::microseconds(timeout.tv_usec);
}

}  // namespace

Result connect_now(int socket, const SocketAddress& address) {
  const int flags = fcntl(socket, F_GETFL);
  const bool blocking = (flags & O_NONBLOCK) == 0;
  if (blocking) fcntl(socket, F_SETFL, flags | O_NONBLOCK);
  const Result result = result_of(connect(socket, address.get(), address.size));
  if (blocking) fcntl(socket, F_SETFL, flags);
  return result;
}

BlockedCalls::BlockedCalls(Reactor& reactor) : reactor_(reactor), next_look_(reactor) {}

void BlockedCalls::perform(const SystemCall& call, SharedFd socket, Until until, Attempt attempt) {
  const Result result = attempt();
  if (!is_unfinished(result) || (fcntl(socket->get(), F_GETFL) & O_NONBLOCK) != 0) return call.finish(result);
  // Without a descriptor to spare, each look tries the call.
  Fd watched(until == Until::next_look ? -1 : fcntl(socket->get(), F_DUPFD_CLOEXEC, 3));
  Watch watch = watched ? Watch(reactor_, std::move(watched)) : Watch();
  const auto deadline = deadline_of(socket->get(), until == Until::readable ? SO_RCVTIMEO : SO_SNDTIMEO);
  Waiter waiter{call, std::move(socket), until, std::move(attempt), result, deadline, std::move(watch)};
  await_readiness(waiters_.emplace(call.id(), std::move(waiter)).first->second);
  if (!next_look_.running()) next_look_.start(20ms, [this] { look(); });
}

void BlockedCalls::await_readiness(Waiter& waiter) {
  if (!waiter.watch) return;
  const auto again = [this, call = waiter.call.id()] { nudge(call); };
  if (waiter.until == Until::readable) return waiter.watch.when_readable(again);
  waiter.watch.when_writable(again);
}

void BlockedCalls::nudge(std::uint64_t call) {
  const auto waiter = waiters_.find(call);
  if (waiter == waiters_.end()) return;
  const Result result = waiter->second.attempt();
  if (is_unfinished(result)) return await_readiness(waiter->second);
  finish(call, result);
}

/// The kernel tells us neither that a caller has died nor that it has a signal waiting.
void BlockedCalls::look() {
  const Instant start = Clock::now();
  for (auto next = waiters_.begin(); next != waiters_.end();) {
    const auto& [id, waiter] = *next++;
    if (waiter.deadline && start >= *waiter.deadline) {
      finish(id, waiter.so_far);
    } else if (!waiter.call.is_current() || has_signal(waiter.call)) {
      finish(id, restart_after_signal);
    } else {
      nudge(id);
    }
  }
  // With very many waiting, looks take no more than a twentieth of our time.
  if (!waiters_.empty())
    next_look_.start(std::max<Duration>(20ms, 20 * (Clock::now() - start)), [this] { look(); });
}

void BlockedCalls::finish(std::uint64_t call, Result result) {
  auto entry = waiters_.extract(call);
  const SystemCall waiting = entry.mapped().call;

  entry = {};  // First, or the caller's close might not be the last.
  waiting.finish(result);
}

}  // namespace pvisor::sandbox
