#include "pvisor/event/reactor.hpp"

#include <poll.h>
#include <sched.h>

#include <algorithm>

#include <boost/asio/basic_waitable_timer.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/container/small_vector.hpp>

namespace pvisor {

namespace asio = boost::asio;
using Executor = asio::io_context::executor_type;

Reactor::Reactor() : context_(std::make_unique<asio::io_context>(BOOST_ASIO_CONCURRENCY_HINT_UNSAFE)) {}
Reactor::~Reactor() = default;

void Reactor::run(Duration spin) {
  context_->restart();
  may_have_work_ = true;
  const auto keep_running = asio::make_work_guard(*context_);
  // Each spin that finds nothing doubles the number of sleeps before the next is tried. Traffic with real
  // round trips therefore pays for almost none.
  constexpr unsigned longest_pause = 256;
  unsigned pause = 0;
  unsigned sleeps = 0;
  while (run_some()) {
    if (spin == Duration::zero() || sleeps++ < pause) continue;
    unsigned hits = 0;
    while (poll_for(spin)) ++hits;
    pause = hits >= 8 ? 0 : std::clamp(pause * 2, 1U, longest_pause);
    sleeps = 0;
  }
}

bool Reactor::run_some() {
  if (direct_.empty()) return context_->run_one() != 0;
  run_direct();
  return !context_->stopped();
}

void Reactor::run_direct() {
  for (int done = 0; may_have_work_ && done < 16; ++done) may_have_work_ = context_->poll_one() != 0;
  if (context_->stopped()) return;
  boost::container::small_vector<pollfd, 4> states{{.fd = epoll_, .events = POLLIN}};
  for (const DirectWatch* watch : direct_) states.push_back({.fd = watch->fd_.get(), .events = POLLIN});
  ::poll(states.data(), states.size(), may_have_work_ ? 0 : -1);
  may_have_work_ |= states[0].revents != 0;
  for (std::size_t i = states.size() - 1; i > 0; --i) {
    if (states[i].revents != 0) std::function(direct_[i - 1]->ready_)(states[i].revents);
  }
}

bool Reactor::poll_for(Duration time) {
  if (context_->poll() != 0) return true;
  for (const Instant deadline = Clock::now() + time; !context_->stopped() && Clock::now() < deadline;) {
    sched_yield();  // Whoever we are waiting for may need this very processor.
    if (context_->poll() != 0) return true;
  }
  return false;
}

void Reactor::stop() { context_->stop(); }

bool Reactor::poll() {
  context_->restart();
  return context_->poll() != 0;
}

void Reactor::post(Callback callback) {
  may_have_work_ = true;
  asio::post(*context_, std::move(callback));
}

struct Timer::State {
  explicit State(Reactor& reactor) : timer(reactor.context().get_executor()) {}

  asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Executor> timer;
  Callback callback;
  std::uint64_t starts = 0;  // Asio can't recall a wait that has already expired, so each start has a number.
};

void Timer::start(Duration delay, Callback callback) {
  if (!state_) state_ = std::make_shared<State>(*reactor_);
  state_->callback = std::move(callback);
  state_->timer.expires_after(delay);
  state_->timer.async_wait([state = state_, start = ++state_->starts](boost::system::error_code /*any*/) {
    if (start != state->starts) return;
    if (const Callback due = std::exchange(state->callback, nullptr)) due();
  });
}

void Timer::cancel() {
  if (!running()) return;
  state_->callback = nullptr;
  state_->timer.cancel();
}

bool Timer::running() const { return state_ && state_->callback; }

}  // namespace pvisor
