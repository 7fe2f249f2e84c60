#pragma once

#include "broker_port.hpp"
#include "pvisor/engine/daemon/engine.hpp"
#include "pvisor/engine/gateway/gateway.hpp"
#include "pvisor/engine/http/server.hpp"
#include "pvisor/engine/stack/network_stack.hpp"
#include "pvisor/engine/terminate/terminator.hpp"
#include "pvisor/event/listener.hpp"
#include "pvisor/record/run_record.hpp"
#include "reporter.hpp"

namespace pvisor::engine {

/// The engine's side of a run: its core, and the ways in that the launcher attaches.
class EngineRun {
 public:
  EngineRun(Reactor& reactor, Channel& channel, control::RunSpec spec,
            const Engine::Dependencies& dependencies);

  /// Throws if the message makes no sense.
  void handle(Message message);
  /// Resets every flow, and reports for the last time.
  void abort();

 private:
  /// All that holds a flow. It is destroyed before the last report, which then has each flow's end.
  struct Parts {
    Parts(Reactor& reactor, Reporter& reporter, HostNetwork host, control::RunSpec& spec);

    Core core;
    TrustStore trust;
    Vault vault;
    Gateway gateway;
    std::optional<Authority> authority;
    RequestGate requests;
    HttpServer http{core.context, core.dialer, trust};
    Service proxy;
    SocketClients clients{core.context};
    std::optional<NetworkStack> stack;
    std::optional<BrokerPort> broker;
    Pending dns_socket;
    std::list<Listener> listeners;
  };

  void attach(Message message);
  void attach_link(std::unique_ptr<Link> link);
  void listen(Fd socket, const Service& service, SocketClients::Origin origin);
  void set_hosts_file(std::string content);
  void start_terminating();
  RequestHandler gateway_handler();
  void ask(const std::string& target, Source source, std::function<void(Gate::Answer)> reply);
  void answer(const control::Question& question);
  void finish();
  void end();

  Reactor& reactor_;
  Channel& channel_;
  control::RunSpec spec_;
  Reporter reporter_;
  record::Coverage coverage_;
  std::map<std::uint64_t, std::function<void(Gate::Answer)>> questions_;
  std::uint64_t questions_asked_ = 0;
  std::unique_ptr<Parts> parts_;
  Timer deadline_;
  Lifetime lifetime_;
};

}  // namespace pvisor::engine
