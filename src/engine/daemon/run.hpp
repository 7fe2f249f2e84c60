#pragma once

#include "broker_port.hpp"
#include "pvisor/engine/daemon/engine.hpp"
#include "pvisor/engine/http/server.hpp"
#include "pvisor/engine/stack/network_stack.hpp"
#include "pvisor/event/listener.hpp"
#include "pvisor/record/run_record.hpp"
#include "reporter.hpp"

namespace pvisor::engine {

/// One run in the engine: its egress, and the ways in that its launcher attaches.
class EngineRun {
 public:
  EngineRun(Reactor& reactor, Channel& channel, control::RunSpec spec,
            const Engine::Surroundings& surroundings);

  /// Throws if the message makes no sense.
  void handle(Message message);
  /// Cuts every flow, and reports for the last time.
  void abort();

 private:
  /// All that holds a flow. It goes before the last report, which then has each flow's end.
  struct Network {
    Egress egress;
    HttpService gateway;
    std::optional<HttpServer> gateway_server;
    std::optional<HttpServer> proxy_server;
    std::optional<NetworkStack> router;
    std::optional<BrokerPort> broker;
    Pending dns_socket;
    std::list<Listener> listeners;
  };

  void attach(Message message);
  void attach_link(std::unique_ptr<Link> link);
  void ask(const policy::Destination& destination, std::function<void(bool)> reply);
  void answer(const control::Question& question);
  void finish();

  Reactor& reactor_;
  Channel& channel_;
  control::RunSpec spec_;
  Reporter reporter_;
  record::Coverage coverage_;
  std::map<std::uint64_t, std::function<void(bool)>> questions_;
  std::uint64_t questions_asked_ = 0;
  std::unique_ptr<Network> network_;
  Lifetime lifetime_;
};

}  // namespace pvisor::engine
