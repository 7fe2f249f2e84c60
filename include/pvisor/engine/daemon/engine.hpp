#pragma once

#include <functional>

#include "pvisor/control/protocol.hpp"
#include "pvisor/engine/egress/egress.hpp"
#include "pvisor/event/task_set.hpp"

namespace pvisor::engine {

/// Serves launchers, a run to each. Runs share the reactor and nothing else.
class Engine {
 public:
  struct Surroundings {
    control::Greeting greeting;
    std::function<Egress::Outside()> outside;
    std::function<void(const std::string& run_id, const record::Event&)> on_event = [](auto&&...) {};
    /// The last launcher has gone.
    Callback on_idle = [] {};
  };

  Engine(Reactor& reactor, Surroundings surroundings);
  ~Engine();

  void serve(Fd launcher);
  /// Ends every run, and gives each launcher what it needs to finish its record.
  void stop();

 private:
  class Client;

  Reactor& reactor_;
  Surroundings surroundings_;
  std::size_t connected_ = 0;
  TaskSet<Client> clients_;
};

}  // namespace pvisor::engine
