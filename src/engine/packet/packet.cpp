#include "pvisor/engine/packet/packet.hpp"

#include <algorithm>

#include "pvisor/engine/packet/checksum.hpp"

namespace pvisor::engine {
namespace {

constexpr std::uint8_t icmp_echo_reply = 0;
constexpr std::uint8_t icmp_unreachable = 3;
constexpr std::uint8_t icmp_echo_request = 8;

enum TcpOption : std::uint8_t {
  end_of_options = 0,
  no_operation = 1,
  mss_option = 2,
  window_scale_option = 3
};

Checksum pseudo_header(IpAddress source, IpAddress destination, Protocol protocol, std::size_t size) {
  return Checksum()
      .add_number(source.v4())
      .add_number(destination.v4())
      .add_number(static_cast<std::uint32_t>(protocol))
      .add_number(static_cast<std::uint32_t>(size));
}

Route read_route(Reader& reader, const Ipv4Packet& packet) {
  return {{packet.source, reader.u16()}, {packet.destination, reader.u16()}};
}

bool read_options(Reader options, Segment& segment) {
  while (!options.empty()) {
    const std::uint8_t kind = options.u8();
    if (kind == end_of_options) break;
    if (kind == no_operation) continue;
    const std::size_t size = options.u8();
    if (size < 2) return false;
    Reader value(options.take(size - 2));
    if (!segment.has(Segment::syn)) continue;
    if (kind == mss_option && size == 4) segment.mss = value.u16();
    if (kind == window_scale_option && size == 3) segment.window_scale = value.u8();
  }
  return options.ok();
}

/// Multicast or broadcast.
bool is_to_many(IpAddress destination) {
  return destination.v4() >> 28U == 0xe || destination.v4() == 0xffffffff;
}

bool is_echo_request(const Ipv4Packet& packet) {
  return packet.protocol == Protocol::icmp && Reader(packet.payload).u8() == icmp_echo_request;
}

}  // namespace

std::optional<Ipv4Packet> parse_ipv4(Bytes bytes) {
  Reader reader(bytes);
  const std::uint8_t first = reader.u8();
  const std::size_t header_size = std::size_t{first & 0x0fU} * 4;
  reader.take(1);  // Type of service.
  const std::size_t size = reader.u16();
  reader.take(2);  // Identification.
  const std::uint16_t fragmentation = reader.u16();
  reader.take(1);  // Time to live.
  Ipv4Packet packet{.protocol = static_cast<Protocol>(reader.u8())};
  reader.take(2);  // Checksum.
  packet.source = IpAddress(reader.u32());
  packet.destination = IpAddress(reader.u32());
  if (!reader.ok() || first >> 4U != 4 || header_size < ipv4_header_size) return std::nullopt;
  if (size < header_size || size > bytes.size()) return std::nullopt;
  packet.fragment = (fragmentation & 0x3fffU) != 0;
  packet.fragment_offset = std::size_t{fragmentation & 0x1fffU} * 8;
  packet.whole = bytes.first(size);
  packet.payload = packet.whole.subspan(header_size);
  return packet;
}

std::optional<Segment> parse_tcp(const Ipv4Packet& packet) {
  Reader reader(packet.payload);
  Segment segment{
      .route = read_route(reader, packet), .sequence = reader.u32(), .acknowledged = reader.u32()};
  const std::size_t header_size = std::size_t{reader.u8()} / 16 * 4;
  segment.flags = reader.u8() & 0x1fU;
  segment.window = reader.u16();
  reader.take(4);  // Checksum and urgent pointer.
  if (header_size < tcp_header_size) return std::nullopt;
  const Bytes options = reader.take(header_size - tcp_header_size);
  if (!reader.ok() || !read_options(Reader(options), segment)) return std::nullopt;
  if (segment.route.source.port == 0 || segment.route.destination.port == 0) return std::nullopt;
  segment.payload = reader.rest();
  return segment;
}

std::optional<Datagram> parse_udp(const Ipv4Packet& packet) {
  Reader reader(packet.payload);
  const Route route = read_route(reader, packet);
  const std::size_t size = reader.u16();
  reader.take(2);  // Checksum.
  if (size < udp_header_size || route.destination.port == 0) return std::nullopt;
  const Bytes payload = reader.take(size - udp_header_size);
  if (!reader.ok()) return std::nullopt;
  return Datagram{route, payload};
}

bool checksums_hold(const Ipv4Packet& packet) {
  if (Checksum().add(packet.whole.first(packet.whole.size() - packet.payload.size())).value() != 0)
    return false;
  if (packet.fragment) return true;
  Reader udp(packet.payload);
  udp.take(6);
  const bool summed =
      packet.protocol == Protocol::tcp || (packet.protocol == Protocol::udp && udp.u16() != 0);
  Checksum sum = pseudo_header(packet.source, packet.destination, packet.protocol, packet.payload.size());
  return !summed || sum.add(packet.payload).value() == 0;
}

Headers::Headers(Protocol protocol, const Route& route, std::size_t transport_size, std::size_t payload_size)
    : size_(ipv4_header_size + transport_size) {
  bytes_[0] = 0x45;
  store_u16(bytes_, 2, size_ + payload_size);
  bytes_[6] = 0x40;  // Don't fragment.
  bytes_[8] = 64;
  bytes_[9] = static_cast<std::uint8_t>(protocol);
  store_u32(bytes_, 12, route.source.address.v4());
  store_u32(bytes_, 16, route.destination.address.v4());
  store_u16(bytes_, 10, Checksum().add(Bytes(bytes_).first(ipv4_header_size)).value());
  if (protocol == Protocol::icmp) return;
  store_u16(bytes_, 20, route.source.port);
  store_u16(bytes_, 22, route.destination.port);
  const Checksum pseudo =
      pseudo_header(route.source.address, route.destination.address, protocol, transport_size + payload_size);
  store_u16(bytes_, ipv4_header_size + checksum_offset(), pseudo.sum());
}

Headers Headers::tcp(const Segment& segment, std::size_t payload_size) {
  const std::size_t size = tcp_header_size + (segment.mss ? 4 : 0) + (segment.window_scale ? 4 : 0);
  Headers headers(Protocol::tcp, segment.route, size, payload_size);
  const MutableBytes tcp = MutableBytes(headers.bytes_).subspan(ipv4_header_size);
  headers.segment_size_ = segment.cut_at;
  store_u32(tcp, 4, segment.sequence);
  store_u32(tcp, 8, segment.acknowledged);
  store_u16(tcp, 12, size / 4 << 12U | segment.flags);
  store_u16(tcp, 14, segment.window);
  if (segment.mss) store_u32(tcp, tcp_header_size, 0x02040000U | *segment.mss);
  if (segment.window_scale) store_u32(tcp, size - 4, 0x01030300U | *segment.window_scale);
  return headers;
}

Headers Headers::udp(const Route& route, std::size_t payload_size) {
  Headers headers(Protocol::udp, route, udp_header_size, payload_size);
  store_u16(headers.bytes_, ipv4_header_size + 4, udp_header_size + payload_size);
  return headers;
}

Headers Headers::icmp(IpAddress source, IpAddress destination, std::uint8_t type, std::uint8_t code,
                      std::uint32_t rest, std::size_t payload_size) {
  Headers headers(Protocol::icmp, {{source}, {destination}}, 8, payload_size);
  headers.bytes_[ipv4_header_size] = type;
  headers.bytes_[ipv4_header_size + 1] = code;
  store_u32(headers.bytes_, ipv4_header_size + 4, rest);
  return headers;
}

std::size_t Headers::checksum_offset() const {
  if (protocol() == Protocol::tcp) return 16;
  return protocol() == Protocol::udp ? 6 : 2;
}

void Headers::complete_checksum(Pieces payload) {
  Checksum sum;
  sum.add(transport());
  for (const Bytes piece : payload) sum.add(piece);
  const bool means_none = protocol() == Protocol::udp && sum.value() == 0;
  store_u16(bytes_, ipv4_header_size + checksum_offset(), means_none ? 0xffff : sum.value());
}

Segment reset_for(const Segment& segment) {
  const Route back = segment.route.reversed();
  if (segment.has(Segment::ack))
    return {.route = back, .sequence = segment.acknowledged, .flags = Segment::rst};
  const std::size_t length =
      segment.payload.size() + (segment.has(Segment::syn) ? 1 : 0) + (segment.has(Segment::fin) ? 1 : 0);
  return {.route = back,
          .acknowledged = segment.sequence + static_cast<std::uint32_t>(length),
          .flags = Segment::rst | Segment::ack};
}

Bytes quotation_of(const Ipv4Packet& packet) {
  return packet.whole.first(packet.whole.size() - packet.payload.size() +
                            std::min<std::size_t>(packet.payload.size(), 8));
}

IcmpReply unreachable(IpAddress reporter, IpAddress sender, Unreachable why, Bytes quotation) {
  return {
      Headers::icmp(reporter, sender, icmp_unreachable, static_cast<std::uint8_t>(why), 0, quotation.size()),
      quotation};
}

std::optional<IcmpReply> echo_reply_for(const Ipv4Packet& packet) {
  Reader reader(packet.payload);
  reader.take(4);
  const std::uint32_t identity = reader.u32();
  if (!reader.ok() || packet.fragment || !is_echo_request(packet)) return std::nullopt;
  return IcmpReply{
      Headers::icmp(packet.destination, packet.source, icmp_echo_reply, 0, identity, reader.rest().size()),
      reader.rest()};
}

bool deserves_error(const Ipv4Packet& packet) {
  return !is_to_many(packet.destination) && packet.fragment_offset == 0 &&
         (packet.protocol != Protocol::icmp || is_echo_request(packet));
}

}  // namespace pvisor::engine
