#include "pvisor/base/reactor.hpp"

#include <sched.h>

#include <algorithm>
#include <array>

#include <boost/asio/basic_waitable_timer.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>

namespace pvisor {

namespace asio = boost::asio;
using Executor = asio::io_context::executor_type;

Reactor::Reactor() : context_(std::make_unique<asio::io_context>(BOOST_ASIO_CONCURRENCY_HINT_UNSAFE)) {}
Reactor::~Reactor() = default;

void Reactor::run(Duration spin) {
  context_->restart();
  const auto keep_running = asio::make_work_guard(*context_);
  // Each spin that finds nothing doubles the number of sleeps before the next is tried. Traffic with real
  // round trips therefore pays for almost none.
  constexpr unsigned longest_pause = 256;
  unsigned pause = 0;
  unsigned sleeps = 0;
  while (context_->run_one() != 0) {
    if (spin == Duration::zero() || sleeps++ < pause) continue;
    unsigned hits = 0;
    while (poll_for(spin)) ++hits;
    pause = hits >= 8 ? 0 : std::clamp(pause * 2, 1U, longest_pause);
    sleeps = 0;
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

void Reactor::post(Callback callback) { asio::post(*context_, std::move(callback)); }

struct Watch::State : std::enable_shared_from_this<State> {
  using Descriptor = asio::posix::basic_stream_descriptor<Executor>;

  State(Reactor& reactor, int fd) : descriptor(reactor.context().get_executor(), fd) {}

  void wait(Descriptor::wait_type direction, Callback callback) {
    const auto slot = static_cast<std::size_t>(direction);
    if (std::exchange(callbacks[slot], std::move(callback))) return;
    descriptor.async_wait(direction, [self = shared_from_this(), slot](boost::system::error_code /*any*/) {
      if (const Callback ready = std::exchange(self->callbacks[slot], nullptr)) ready();
    });
  }

  void repeat(const std::shared_ptr<Callback>& callback) {
    wait(Descriptor::wait_read, [this, callback] {
      (*callback)();
      if (descriptor.is_open() && !callbacks[Descriptor::wait_read]) repeat(callback);
    });
  }

  Descriptor descriptor;
  std::array<Callback, 3> callbacks;
};

Watch::Watch(Reactor& reactor, Fd fd) : state_(std::make_shared<State>(reactor, fd.get())) { fd.release(); }

Watch& Watch::operator=(Watch&& other) noexcept {
  release();
  state_ = std::move(other.state_);
  return *this;
}

Watch::~Watch() { release(); }

int Watch::fd() const { return state_ ? state_->descriptor.native_handle() : -1; }

void Watch::when_readable(Callback callback) {
  state_->wait(State::Descriptor::wait_read, std::move(callback));
}
void Watch::when_writable(Callback callback) {
  state_->wait(State::Descriptor::wait_write, std::move(callback));
}
void Watch::when_urgent(Callback callback) {
  state_->wait(State::Descriptor::wait_error, std::move(callback));
}

void Watch::whenever_readable(Callback callback) {
  state_->repeat(std::make_shared<Callback>(std::move(callback)));
}

Fd Watch::release() {
  const auto state = std::exchange(state_, nullptr);
  if (!state) return {};
  state->callbacks = {};
  return Fd(state->descriptor.release());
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
