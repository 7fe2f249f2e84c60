#include "broker_port.hpp"

#include "pvisor/control/broker_protocol.hpp"

namespace pvisor::engine {

using control::BrokerBody;
using control::BrokerKind;

BrokerPort::BrokerPort(FlowContext& context, Dispatcher& dispatcher, Nameserver& nameserver, Fd channel)
    : context_(context),
      dispatcher_(dispatcher),
      nameserver_(nameserver),
      channel_(context.reactor, std::move(channel)),
      clients_(context) {
  channel_.listen([this](Message message) { on_message(std::move(message)); }, [this] { waiting_.clear(); });
}

void BrokerPort::workload_exited() {
  channel_.dispatch_waiting();
  opening_ = false;
  std::erase_if(waiting_, [](const auto& entry) { return !entry.second.backend; });
}

void BrokerPort::on_message(Message message) {
  const BrokerBody body = BrokerBody::decode(message.body);
  const auto kind = message.as<BrokerKind>();
  if (kind == BrokerKind::open) {
    if (!opening_) return;
    waiting_[body.id].connecting =
        dispatcher_.connect(body.endpoint, tcp_source(body.id),
                            [this, id = body.id](Backend backend) { on_backend(id, std::move(backend)); });
  } else if (kind == BrokerKind::datagram) {
    on_datagram({body.id, body.endpoint}, body.payload);
  } else if (auto entry = waiting_.extract(body.id);
             entry && kind == BrokerKind::relay && !message.descriptors.empty()) {
    clients_.serve(message.take_descriptor(), std::move(entry.mapped().backend),
                   SocketClients::Origin::our_network);
  }
}

void BrokerPort::on_datagram(const Route& route, Bytes payload) {
  const auto deliver = [this, route](Bytes reply) {
    tell(BrokerKind::datagram, {route.first, route.second, 0, reply});
  };
  Endpoint destination = route.second;
  if (destination.port == guest_network::dns_port) {
    if (!nameserver_.answer(payload, true, lifetime_.guard(deliver), udp_source(route.first)))
      ++context_.ledger.counters().unsupported_packets;
    return;
  }
  auto session = sessions_.find(route);
  if (session == sessions_.end()) {
    const auto refuse = [this, route] {
      const auto known = sessions_.find(route);
      tell(BrokerKind::refused,
           {route.first, route.second, known != sessions_.end() && known->second.is_denied() ? EACCES : 0});
    };
    // Refused sessions linger without holding a flow's slot, so they need a bound of their own.
    if (sessions_.size() >= 2 * context_.limits.flows) {
      ++context_.ledger.counters().dropped_packets;
      return refuse();
    }
    const auto leave = [this, route] {
      context_.reactor.post(lifetime_.guard([this, route] { sessions_.erase(route); }));
    };
    if (destination.address.is_loopback()) destination.address = guest_network::router;
    session = sessions_
                  .try_emplace(route, context_, dispatcher_, destination,
                               DatagramSession::Guest{deliver, refuse, udp_source(route.first)}, leave)
                  .first;
  }
  session->second.send(payload);
}

void BrokerPort::tell(BrokerKind kind, const BrokerBody& body) {
  if (channel_.unsent() < Budget::largest_window) return channel_.send(kind, body.encode());
  ++context_.ledger.counters().dropped_packets;
}

void BrokerPort::on_backend(std::uint32_t id, Backend backend) {
  // As on a link, where every refusal is a reset.
  channel_.send(BrokerKind::opened, BrokerBody{.id = id, .error = backend ? 0 : ECONNREFUSED}.encode());
  if (backend) {
    waiting_[id].backend = std::move(backend);
  } else {
    waiting_.erase(id);
  }
}

}  // namespace pvisor::engine
