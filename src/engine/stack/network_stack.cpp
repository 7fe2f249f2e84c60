#include "pvisor/engine/stack/network_stack.hpp"

#include <fmt/format.h>

#include "pvisor/engine/dispatch/datagram_session.hpp"
#include "tcp_flows.hpp"

namespace pvisor::engine {

class NetworkStack::Impl final : public Link::Receiver {
 public:
  Impl(FlowContext& context, Dispatcher& dispatcher, Nameserver& nameserver, std::unique_ptr<Link> link,
       Options options)
      : context_(context),
        dispatcher_(dispatcher),
        nameserver_(nameserver),
        link_(std::move(link)),
        options_(std::move(options)),
        flows_(context, dispatcher, *link_, options_.mtu, [this](const Segment& segment) {
          send(Headers::tcp(segment, segment.payload.size()), segment.payload);
        }) {
    link_->start(*this);
  }

  void workload_exited() {
    // The bound is for a guest that goes on sending. It is more than a tun device queues.
    for (int turn = 0; turn < 512 && link_->read_turn();) ++turn;
    flows_.workload_exited();
  }

 private:
  void on_packet(const Ipv4Packet& packet) override {
    if (options_.capture) options_.capture(packet.whole, {});
    if (packet.source != guest_network::guest) return on_unsupported();
    if (packet.fragment) return refuse(packet, "a fragment");
    if (packet.protocol == Protocol::tcp) {
      const auto segment = parse_tcp(packet);
      return segment ? flows_.input(*segment) : on_unsupported();
    }
    if (packet.protocol == Protocol::udp) {
      const auto datagram = parse_udp(packet);
      return datagram ? on_datagram(packet, *datagram) : on_unsupported();
    }
    const auto echo = packet.destination == guest_network::router ? echo_reply_for(packet) : std::nullopt;
    if (echo) return send(echo->headers, echo->payload);
    refuse(packet, packet.protocol == Protocol::icmp
                       ? "ICMP"
                       : fmt::format("IP protocol {}", static_cast<int>(packet.protocol)));
  }

  void on_turn_ended() override { flows_.end_turn(); }
  void on_unsupported() override { ++context_.ledger.counters().unsupported_packets; }
  void on_relief() override { flows_.on_relief(); }
  void on_hang_up(bool broke) override {
    if (broke) on_unsupported();
    flows_.guest_vanished();
    options_.on_hang_up(broke);
  }

  void refuse(const Ipv4Packet& packet, std::string what) {
    on_unsupported();
    if (!deserves_error(packet)) return;
    const policy::Host* name = nameserver_.name_at(packet.destination);
    context_.ledger.record_decision(
        {.kind = record::Event::Kind::packet,
         .host = name != nullptr ? name->to_string() : packet.destination.to_string(),
         .verdict = record::Event::Outcome::denied,
         .reason = Reason::unsupported_protocol,
         .detail = std::move(what)});
    send_unreachable(Unreachable::prohibited, quotation_of(packet));
  }

  void on_datagram(const Ipv4Packet& packet, const Datagram& datagram) {
    const Route route = datagram.route;
    const auto deliver = [this, back = route.reversed()](Bytes payload) { send_datagram(back, payload); };
    if (!deserves_error(packet)) {  // Multicast or broadcast.
      on_unsupported();
      return dispatcher_.note_refused_udp(route.destination);
    }
    if (route.destination.port == guest_network::dns_port) {
      if (!nameserver_.answer(datagram.payload, true, lifetime_.guard(deliver),
                              udp_source(route.source.port)))
        on_unsupported();
      return;
    }
    auto session = sessions_.find(route);
    if (session == sessions_.end()) {
      const Bytes quoted = quotation_of(packet);
      const auto refuse = [this, quotation = ByteString(quoted.begin(), quoted.end())] {
        send_unreachable(Unreachable::port, quotation);
      };
      // Refused sessions linger without holding a flow's slot, so they need a bound of their own.
      if (sessions_.size() >= 2 * context_.limits.flows) {
        ++context_.ledger.counters().dropped_packets;
        return refuse();
      }
      const auto leave = [this, route] {
        context_.reactor.post(lifetime_.guard([this, route] { sessions_.erase(route); }));
      };
      session =
          sessions_
              .try_emplace(route, context_, dispatcher_, route.destination,
                           DatagramSession::Guest{deliver, refuse, udp_source(route.source.port)}, leave)
              .first;
    }
    session->second.send(datagram.payload);
  }

  void send_datagram(const Route& route, Bytes payload) {
    if (ipv4_header_size + udp_header_size + payload.size() > options_.mtu) {
      ++context_.ledger.counters().dropped_packets;
      return;
    }
    send(Headers::udp(route, payload.size()), payload);
  }

  void send_unreachable(Unreachable why, Bytes quotation) {
    const IcmpReply reply = unreachable(guest_network::router, guest_network::guest, why, quotation);
    send(reply.headers, reply.payload);
  }

  void send(const Headers& headers, Bytes payload) {
    if (options_.capture) options_.capture(headers.bytes(), payload);
    if (!link_->send(headers, payload)) ++context_.ledger.counters().dropped_packets;
  }

  FlowContext& context_;
  Dispatcher& dispatcher_;
  Nameserver& nameserver_;
  std::unique_ptr<Link> link_;
  Options options_;
  TcpFlows flows_;
  std::unordered_map<Route, DatagramSession, RouteHash> sessions_;
  Lifetime lifetime_;
};

NetworkStack::NetworkStack(FlowContext& context, Dispatcher& dispatcher, Nameserver& nameserver,
                           std::unique_ptr<Link> link, Options options)
    : impl_(std::make_unique<Impl>(context, dispatcher, nameserver, std::move(link), std::move(options))) {}
NetworkStack::~NetworkStack() = default;

void NetworkStack::workload_exited() { impl_->workload_exited(); }

}  // namespace pvisor::engine
