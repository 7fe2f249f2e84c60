#pragma once

#include "pvisor/control/protocol.hpp"
#include "pvisor/engine/dispatch/core.hpp"
#include "pvisor/event/channel.hpp"

namespace pvisor::engine {

class EngineRun;

/// Serves one launcher, and so one run. Each has a process to itself.
class Engine {
 public:
  struct Dependencies {
    control::Greeting greeting;
    std::function<HostNetwork()> host_network;
    std::function<void(const std::string& run_id, const record::Event&)> on_event = [](auto&&...) {};
    /// The launcher has gone, or has been told all that it will be.
    Callback on_done = [] {};
  };

  Engine(Reactor& reactor, Fd launcher, Dependencies dependencies);
  ~Engine();

  /// Ends the run, and gives the launcher what it needs to finish its record.
  void stop(std::string_view why);

 private:
  void on_message(Message message);

  Reactor& reactor_;
  Dependencies dependencies_;
  Channel channel_;
  bool greeted_ = false;
  std::unique_ptr<EngineRun> run_;
};

}  // namespace pvisor::engine
