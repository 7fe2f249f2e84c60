#pragma once

#include <list>

#include "pvisor/event/listener.hpp"
#include "pvisor/event/task_set.hpp"
#include "pvisor/stream/progress.hpp"
#include "pvisor/stream/splice.hpp"

namespace pvisor::sandbox {

/// Joins the clients of sockets that listen on the host to the workload's servers, from inside the sandbox.
class PublishedPorts {
 public:
  explicit PublishedPorts(Reactor& reactor) : reactor_(reactor), splices_(reactor), next_look_(reactor) {}

  void add(Fd listener, std::uint16_t port);
  /// Delivers what is still on its way out, for as long as it moves, and reports how many clients were reset
  /// instead.
  void finish(std::function<void(std::size_t undelivered)> done);
  /// Makes `finish` wait no longer.
  void give_up() { given_up_ = true; }

 private:
  Reactor& reactor_;
  TaskSet<Splice> splices_;
  std::list<Listener> listeners_;
  Progress progress_;
  Timer next_look_;
  bool given_up_ = false;
};

}  // namespace pvisor::sandbox
