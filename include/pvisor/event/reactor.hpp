#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <vector>

#include "pvisor/base/clock.hpp"
#include "pvisor/os/fd.hpp"

namespace boost::asio {
class io_context;
}

// The thin shell around Asio. Code that uses it waits for readiness and makes its own system calls, so no
// buffer is tied to an idle socket, and compiles without Asio's headers.
//
// A callback never runs inside the call that registers it, nor after its Watch, Timer or Lifetime is gone.
namespace pvisor {

using Callback = std::function<void()>;

class DirectWatch;
class Watch;

class Reactor {
 public:
  Reactor();
  ~Reactor();

  /// Runs callbacks until `stop`. After each burst of work it polls for up to `spin` before it sleeps, for as
  /// long as polling keeps finding work. A DirectWatch is not polled so.
  void run(Duration spin = {});
  void stop();
  /// Runs what is ready now, and says whether anything was.
  bool poll();
  void post(Callback callback);

  boost::asio::io_context& context() { return *context_; }

 private:
  friend DirectWatch;
  friend Watch;

  bool run_some();
  void run_direct();
  bool poll_for(Duration time);

  std::unique_ptr<boost::asio::io_context> context_;
  std::vector<DirectWatch*> direct_;
  int epoll_ = -1;
  bool may_have_work_ = true;  // In Asio's own queue, which doesn't show in its epoll descriptor.
};

/// A descriptor that `Reactor::run` sleeps on itself, beside epoll. Only then can the kernel hand it the
/// processor of whoever wakes it, which is several times as quick as waking an idle one. Each costs a little
/// on every turn.
class DirectWatch {
 public:
  /// `ready` gets poll's events, for as long as there are any. It may destroy this watch, and no other.
  DirectWatch(Reactor& reactor, Fd fd, std::function<void(short)> ready);
  DirectWatch(const DirectWatch&) = delete;
  ~DirectWatch() { std::erase(reactor_.direct_, this); }

  Fd& descriptor() { return fd_; }

 private:
  friend Reactor;

  Reactor& reactor_;
  Fd fd_;
  std::function<void(short)> ready_;
};

/// A descriptor to wait on. Each wait fires once, also on an error or hang-up. A second wait in the same
/// direction replaces the first one's callback.
class Watch {
 public:
  Watch() = default;
  Watch(Reactor& reactor, Fd fd);
  Watch(Watch&&) noexcept = default;
  Watch& operator=(Watch&& other) noexcept;
  ~Watch();

  int fd() const;
  explicit operator bool() const { return state_ != nullptr; }
  void when_readable(Callback callback);
  void when_writable(Callback callback);

  /// Like `when_readable`, again and again.
  void whenever_readable(Callback callback);
  /// A read has just failed with EAGAIN. The next wait to read then costs no system call.
  void note_drained();
  /// Ends the waits and hands the descriptor back, still open.
  Fd release();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Costs no memory of its own until it is first started.
class Timer {
 public:
  explicit Timer(Reactor& reactor) : reactor_(&reactor) {}
  Timer(Timer&&) noexcept = default;
  ~Timer() { cancel(); }

  /// Replaces any earlier start.
  void start(Duration delay, Callback callback);
  void cancel();
  bool running() const;

 private:
  struct State;
  Reactor* reactor_;
  std::shared_ptr<State> state_;
};

/// Work under way. Destroying it cancels the work, and its callback is then never called.
class Operation {
 public:
  virtual ~Operation() = default;
};
using Pending = std::unique_ptr<Operation>;

/// A member that lets its owner hand out callbacks which do nothing once the owner is gone.
class Lifetime {
 public:
  Lifetime() = default;
  Lifetime(const Lifetime&) = delete;
  Lifetime& operator=(const Lifetime&) = delete;

  template <typename Function>
  auto guard(Function function) const {
    return [alive = std::weak_ptr(token_), function = std::move(function)](auto&&... args) mutable {
      if (!alive.expired()) function(std::forward<decltype(args)>(args)...);
    };
  }
  /// Expires with the owner: for code that goes on after a callback that may have destroyed it.
  std::weak_ptr<bool> witness() const { return token_; }

 private:
  std::shared_ptr<bool> token_ = std::make_shared<bool>();
};

}  // namespace pvisor
