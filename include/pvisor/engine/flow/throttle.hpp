#pragma once

#include <vector>

#include "pvisor/engine/flow/pacer.hpp"
#include "pvisor/event/reactor.hpp"

namespace pvisor::engine {

/// One flow's place in the queue of every bandwidth limit that applies to it, in one direction.
class Throttle {
 public:
  explicit Throttle(Reactor& reactor) : timer_(reactor) {}
  Throttle(const Throttle&) = delete;
  ~Throttle() { settle(0); }

  /// Does nothing for one that applies already.
  void add(Pacer& pacer);
  bool applies() const { return !pacers_.empty(); }

  /// How many of `wanted` bytes may go now: none until the flow's turn. A datagram is `indivisible`.
  std::size_t admit(std::size_t wanted, bool indivisible);
  /// Ends the turn, of which `used` bytes went.
  void settle(std::size_t used);
  /// If the flow is waiting for its turn, calls back then. Otherwise returns false.
  bool wait(const Callback& callback);
  void stop_waiting() { timer_.cancel(); }

 private:
  std::vector<Pacer*> pacers_;
  std::size_t booked_ = 0;
  Instant turn_;
  Timer timer_;
};

}  // namespace pvisor::engine
