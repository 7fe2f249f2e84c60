#include <poll.h>

#include <array>

#include <boost/asio/detail/reactor.hpp>
#include <boost/asio/detail/reactor_op.hpp>
#include <boost/asio/io_context.hpp>

#include "pvisor/event/reactor.hpp"

namespace pvisor {

namespace asio = boost::asio;

/// This goes to Asio's reactor itself, as Asio's sockets do. Its public `async_wait` tells epoll of the
/// descriptor anew for every wait, which is a tenth of the engine's work on small requests. The calls used
/// here are the same from Boost 1.81 to 1.91, and `./dev systems` tests them against the newest.
struct Watch::State : std::enable_shared_from_this<State> {
  using Source = asio::detail::reactor;

  struct Wait : asio::detail::reactor_op {
    Wait() : reactor_op({}, perform, complete) {}

    /// After either answer, Asio holds a speculative wait back until epoll has news of the descriptor.
    static status perform(reactor_op* base) {
      return static_cast<Wait*>(base)->is_starting_first ? not_done : done_and_exhausted;
    }

    static void complete(void* scheduler, asio::detail::operation* base,
                         const boost::system::error_code& /*any*/, std::size_t /*size*/) {
      auto& wait = *static_cast<Wait*>(base);
      const std::shared_ptr<State> alive = std::move(wait.owner);
      wait.needs_news = false;
      if (const Callback ready = std::exchange(wait.callback, nullptr); ready && scheduler != nullptr)
        ready();
    }

    Callback callback;
    bool needs_news = false;  // It was not ready when last tried, so epoll need not be asked about now.
    bool is_starting_first = false;
    std::shared_ptr<State> owner;  // While Asio has the operation.
  };

  State(Reactor& owner, Fd descriptor)
      : reactor(owner), source(asio::use_service<Source>(reactor.context())), fd(std::move(descriptor)) {
    source.init_task();
    if (source.register_descriptor(fd.get(), registration) != 0) poll_later();
  }

  /// epoll is about to report a new descriptor as it stands, so a wait that starts now needs no system call.
  void start_first_wait() {
    Wait& first = waits[Source::read_op];
    first.is_starting_first = first.needs_news = true;
    wait(Source::read_op, nullptr);
    first.is_starting_first = false;
  }

  /// A user's epoll watches are limited, and a workload of that user can take them all. Flows are then slow.
  void poll_later() {
    next_poll.start(std::chrono::milliseconds(5), [this] {
      const std::shared_ptr<State> alive = shared_from_this();
      poll_later();
      constexpr std::array<short, 2> events{POLLIN, POLLOUT};
      for (std::size_t i = 0; i < waits.size(); ++i) {
        if (pollfd state{fd.get(), events[i]}; waits[i].callback && ::poll(&state, 1, 0) == 1)
          std::exchange(waits[i].callback, nullptr)();
      }
    });
  }

  void wait(int direction, Callback callback) {
    Wait& wait = waits.at(static_cast<std::size_t>(direction));
    wait.callback = std::move(callback);
    if (next_poll.running() || std::exchange(wait.owner, shared_from_this())) return;
    reactor.may_have_work_ = true;
    source.start_op(direction, fd.get(), registration, &wait, false, wait.needs_news);
  }

  void repeat(const std::shared_ptr<Callback>& callback) {
    wait(Source::read_op, [this, callback] {
      (*callback)();
      if (fd && !waits[Source::read_op].callback) repeat(callback);
    });
  }

  Fd release() {
    for (Wait& wait : waits) wait.callback = nullptr;
    next_poll.cancel();
    source.deregister_descriptor(fd.get(), registration, false);
    // An event for this registration may be queued already. Given back now, it could pass to another
    // descriptor, which would then seem ready: a connect that is under way would look as if it had failed.
    reactor.post(
        [&source = source, spent = registration]() mutable { source.cleanup_descriptor_data(spent); });
    return std::move(fd);
  }

  Reactor& reactor;
  Source& source;
  Fd fd;
  Source::per_descriptor_data registration = nullptr;
  std::array<Wait, 2> waits;  // To read, and to write.
  Timer next_poll{reactor};
};

namespace {

int epoll_of(asio::detail::reactor& source);

/// Asio keeps its epoll descriptor private. An explicit instantiation is the one place that may name it.
template <auto member>
struct EpollAccess {
  friend int epoll_of(asio::detail::reactor& source) { return source.*member; }
};
template struct EpollAccess<&asio::detail::reactor::epoll_fd_>;

}  // namespace

DirectWatch::DirectWatch(Reactor& reactor, Fd fd, std::function<void(short)> ready)
    : reactor_(reactor), fd_(std::move(fd)), ready_(std::move(ready)) {
  auto& source = asio::use_service<asio::detail::reactor>(reactor.context());
  source.init_task();
  reactor.epoll_ = epoll_of(source);
  reactor.direct_.push_back(this);
}

Watch::Watch(Reactor& reactor, Fd fd) : state_(std::make_shared<State>(reactor, std::move(fd))) {
  state_->start_first_wait();
}

Watch& Watch::operator=(Watch&& other) noexcept {
  release();
  state_ = std::move(other.state_);
  return *this;
}

Watch::~Watch() { release(); }

int Watch::fd() const { return state_ ? state_->fd.get() : -1; }

void Watch::when_readable(Callback callback) { state_->wait(State::Source::read_op, std::move(callback)); }
void Watch::note_drained() { state_->waits[State::Source::read_op].needs_news = true; }
void Watch::when_writable(Callback callback) { state_->wait(State::Source::write_op, std::move(callback)); }

void Watch::whenever_readable(Callback callback) {
  state_->repeat(std::make_shared<Callback>(std::move(callback)));
}

Fd Watch::release() {
  const auto state = std::exchange(state_, nullptr);
  return state ? state->release() : Fd();
}

}  // namespace pvisor
