#include "ethernet_link.hpp"

#include "pvisor/engine/packet/dhcp.hpp"

namespace pvisor::engine {

void EthernetLink::take(Bytes frame, bool is_summed) {
  const auto parsed = parse_ethernet(frame);
  if (parsed && parsed->type == EtherType::arp) return answer_arp(*parsed);
  const auto packet = parsed && parsed->type == EtherType::ipv4 ? parse_ipv4(parsed->payload) : std::nullopt;
  if (!packet || (is_summed && !checksums_hold(*packet))) return receiver_->on_unsupported();
  guest_mac_ = parsed->source;
  if (!answer_dhcp(*packet)) receiver_->on_packet(*packet);
}

void EthernetLink::answer_arp(const Frame& frame) {
  if (const auto reply = arp_reply_for(frame.payload))
    send_frame(std::array<Bytes, 2>{ethernet_header(frame.source, frame.type), *reply});
}

bool EthernetLink::answer_dhcp(const Ipv4Packet& packet) {
  const auto datagram =
      packet.protocol == Protocol::udp && !packet.fragment ? parse_udp(packet) : std::nullopt;
  if (!datagram || datagram->route.destination.port != dhcp_server_port) return false;
  if (const auto reply = dhcp_reply_for(datagram->payload, mtu_)) {
    const Route to_all{{guest_network::router, dhcp_server_port}, {IpAddress(0xffffffff), dhcp_client_port}};
    // A DHCP client reads raw frames, and may know nothing of offloads.
    Headers headers = Headers::udp(to_all, reply->size());
    headers.complete_checksum(std::array<Bytes, 1>{*reply});
    send_frame(std::array<Bytes, 3>{ipv4_frame_header(), headers.bytes(), *reply});
  }
  return true;
}

}  // namespace pvisor::engine
