#pragma once

#include "pvisor/control/broker_protocol.hpp"
#include "pvisor/engine/dispatch/datagram_session.hpp"
#include "pvisor/engine/dispatch/socket_clients.hpp"
#include "pvisor/event/channel.hpp"

namespace pvisor::engine {

/// The engine's side of the seccomp broker: it finds a backend on request, and serves the socket that it is
/// then given. Datagrams come and go in messages.
class BrokerPort {
 public:
  BrokerPort(FlowContext& context, Dispatcher& dispatcher, Nameserver& nameserver, Fd channel);

  /// Nobody waits for a dial any more.
  void workload_exited();

 private:
  struct Waiting {
    Pending connecting;
    Backend backend;
  };

  /// The number of the workload's UDP socket, and where it sends.
  using Route = std::pair<std::uint32_t, Endpoint>;

  void on_message(Message message);
  void on_datagram(const Route& route, Bytes payload);
  void tell(control::BrokerKind kind, const control::BrokerBody& body);
  void on_backend(std::uint32_t id, Backend backend);

  FlowContext& context_;
  Dispatcher& dispatcher_;
  Nameserver& nameserver_;
  Channel channel_;
  bool opening_ = true;
  std::map<std::uint32_t, Waiting> waiting_;
  SocketClients clients_;
  std::map<Route, DatagramSession> sessions_;
  Lifetime lifetime_;
};

}  // namespace pvisor::engine
