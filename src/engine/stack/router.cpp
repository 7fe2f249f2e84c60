#include "pvisor/engine/stack/router.hpp"

#include <fmt/core.h>

#include "flows.hpp"
#include "pvisor/engine/stack/datagram_session.hpp"

namespace pvisor::stack {

using wire::Ipv4Packet;

class Router::Impl final : public Link::Receiver {
 public:
  Impl(egress::Egress& egress, std::unique_ptr<Link> link, Options options)
      : egress_(egress),
        link_(std::move(link)),
        options_(std::move(options)),
        flows_(egress, *link_, options_.mtu, [this](const wire::Segment& segment) {
          send(wire::Headers::tcp(segment, segment.payload.size()), segment.payload);
        }) {
    link_->start(*this);
  }

  void wind_down() {
    // The bound is for a guest that goes on sending. It is more than a tun device queues.
    for (int turn = 0; turn < 512 && link_->read_turn();) ++turn;
    flows_.stop_opening();
  }

 private:
  void on_packet(const Ipv4Packet& packet) override {
    if (options_.capture) options_.capture(packet.whole, {});
    if (packet.source != guest_network::guest) return on_unsupported();
    if (packet.fragment) return refuse(packet, "a fragment");
    if (packet.protocol == wire::Protocol::tcp) {
      const auto segment = wire::parse_tcp(packet);
      return segment ? flows_.input(*segment) : on_unsupported();
    }
    if (packet.protocol == wire::Protocol::udp) {
      const auto datagram = wire::parse_udp(packet);
      return datagram ? on_datagram(packet, *datagram) : on_unsupported();
    }
    const auto echo =
        packet.destination == guest_network::router ? wire::echo_reply_for(packet) : std::nullopt;
    if (echo) return send(echo->headers, echo->payload);
    refuse(packet, packet.protocol == wire::Protocol::icmp
                       ? "ICMP"
                       : fmt::format("IP protocol {}", static_cast<int>(packet.protocol)));
  }

  void on_turn_ended() override { flows_.end_turn(); }
  void on_unsupported() override { ++egress_.ledger().counters().unsupported_packets; }
  void on_relief() override { flows_.on_relief(); }
  void on_hang_up() override {
    flows_.guest_vanished();
    options_.on_hang_up();
  }

  void refuse(const Ipv4Packet& packet, std::string what) {
    on_unsupported();
    if (!wire::deserves_error(packet)) return;
    const policy::Host* name = egress_.nameserver().name_at(packet.destination);
    egress_.ledger().log({.kind = record::Event::Kind::packet,
                          .host = name != nullptr ? name->to_string() : packet.destination.to_string(),
                          .verdict = record::Event::Verdict::denied,
                          .reason = Reason::unsupported_protocol,
                          .detail = std::move(what)});
    send_unreachable(wire::Unreachable::prohibited, wire::quotation_of(packet));
  }

  void on_datagram(const Ipv4Packet& packet, const wire::Datagram& datagram) {
    const wire::Route route = datagram.route;
    const auto deliver = [this, back = route.reversed()](Bytes payload) { send_datagram(back, payload); };
    if (!wire::deserves_error(packet)) return on_unsupported();  // Multicast or broadcast.
    if (route.destination.port == guest_network::dns_port) {
      if (!egress_.nameserver().answer(datagram.payload, true, lifeline_.guard(deliver))) on_unsupported();
      return;
    }
    auto session = sessions_.find(route);
    if (session == sessions_.end()) {
      const Bytes quoted = wire::quotation_of(packet);
      const auto refuse = [this, quotation = ByteString(quoted.begin(), quoted.end())] {
        send_unreachable(wire::Unreachable::port, quotation);
      };
      // Refused sessions linger without holding a flow's slot, so they need a bound of their own.
      if (sessions_.size() >= 2 * egress_.limits().flows) {
        ++egress_.ledger().counters().dropped_packets;
        return refuse();
      }
      const auto leave = [this, route] {
        egress_.reactor().post(lifeline_.guard([this, route] { sessions_.erase(route); }));
      };
      session = sessions_
                    .try_emplace(route, egress_, route.destination,
                                 egress::DatagramSession::Guest{deliver, refuse}, leave)
                    .first;
    }
    session->second.send(datagram.payload);
  }

  void send_datagram(const wire::Route& route, Bytes payload) {
    if (wire::ipv4_header_size + wire::udp_header_size + payload.size() > options_.mtu) {
      ++egress_.ledger().counters().dropped_packets;
      return;
    }
    send(wire::Headers::udp(route, payload.size()), payload);
  }

  void send_unreachable(wire::Unreachable why, Bytes quotation) {
    const wire::IcmpReply reply =
        wire::unreachable(guest_network::router, guest_network::guest, why, quotation);
    send(reply.headers, reply.payload);
  }

  void send(const wire::Headers& headers, Bytes payload) {
    if (options_.capture) options_.capture(headers.bytes(), payload);
    if (!link_->send(headers, payload)) ++egress_.ledger().counters().dropped_packets;
  }

  egress::Egress& egress_;
  std::unique_ptr<Link> link_;
  Options options_;
  Flows flows_;
  std::unordered_map<wire::Route, egress::DatagramSession, RouteHash> sessions_;
  Lifeline lifeline_;
};

Router::Router(egress::Egress& egress, std::unique_ptr<Link> link, Options options)
    : impl_(std::make_unique<Impl>(egress, std::move(link), std::move(options))) {}
Router::~Router() = default;

void Router::wind_down() { impl_->wind_down(); }

}  // namespace pvisor::stack
