#pragma once

#include <set>

#include "pvisor/event/reactor.hpp"
#include "pvisor/os/files.hpp"

namespace pvisor::sandbox {

/// Finds the TCP ports that a workload listens on, where no supervisor sees its calls.
class ListenerPoller {
 public:
  /// `process` is the folder in /proc of one in its network namespace. Each port is reported once.
  ListenerPoller(Reactor& reactor, Path process, Duration period,
                 std::function<void(std::uint16_t)> on_listener);
  ListenerPoller(const ListenerPoller&) = delete;

 private:
  void look();

  Path process_;
  Duration period_;
  std::function<void(std::uint16_t)> on_listener_;
  std::set<std::uint16_t> seen_;
  Timer next_look_;
};

}  // namespace pvisor::sandbox
