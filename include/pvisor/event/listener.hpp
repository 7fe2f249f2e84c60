#pragma once

#include <functional>

#include "pvisor/event/reactor.hpp"

namespace pvisor {

/// Accepts connections. When descriptors run out it pauses, where a plain loop would spin.
class Listener {
 public:
  Listener(Reactor& reactor, Fd socket, std::function<void(Fd)> on_connection);
  Listener(const Listener&) = delete;

  /// Accepts those that are waiting now.
  void accept_waiting();

 private:
  Watch socket_;
  Timer pause_;
  std::function<void(Fd)> on_connection_;
};

}  // namespace pvisor
