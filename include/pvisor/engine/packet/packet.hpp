#pragma once

#include <array>
#include <optional>

#include "pvisor/base/address.hpp"
#include "pvisor/base/bytes.hpp"

/// IPv4, TCP, UDP and ICMP: parsed once into valid values, and built from values.
namespace pvisor::engine {

enum class Protocol : std::uint8_t { icmp = 1, tcp = 6, udp = 17 };

constexpr std::size_t ipv4_header_size = 20;
constexpr std::size_t tcp_header_size = 20;
constexpr std::size_t udp_header_size = 8;

struct Ipv4Packet {
  IpAddress source;
  IpAddress destination;
  Protocol protocol{};
  /// A part of a datagram. Only the first, at offset 0, holds a transport header.
  bool fragment = false;
  std::size_t fragment_offset = 0;
  Bytes payload;
  Bytes whole;
};

/// The two ends of a flow, as one packet names them.
struct Route {
  Endpoint source;
  Endpoint destination;

  Route reversed() const { return {destination, source}; }
  bool operator==(const Route&) const = default;
};

struct Segment {
  enum Flag : std::uint8_t { fin = 1, syn = 2, rst = 4, psh = 8, ack = 16 };

  Route route;
  std::uint32_t sequence = 0;
  std::uint32_t acknowledged = 0;
  std::uint8_t flags = 0;
  std::uint16_t window = 0;
  // The only options that survive parsing, and only on a SYN.
  std::optional<std::uint16_t> mss;
  std::optional<std::uint8_t> window_scale;
  Bytes payload;
  /// If not 0, the payload stands for several segments of this size.
  std::uint16_t cut_at = 0;

  bool has(Flag flag) const { return (flags & flag) != 0; }
  bool opens() const { return (flags & (syn | ack | rst | fin)) == syn; }
};

struct Datagram {
  Route route;
  Bytes payload;
};

std::optional<Ipv4Packet> parse_ipv4(Bytes bytes);
std::optional<Segment> parse_tcp(const Ipv4Packet& packet);
std::optional<Datagram> parse_udp(const Ipv4Packet& packet);
/// Checks the IP header's, and a TCP or UDP one if there is one.
bool checksums_hold(const Ipv4Packet& packet);

/// The IP and transport headers of an outgoing packet, apart from its payload so that it need not be copied.
/// The transport checksum is at first only that of the pseudo-header, as offloading hardware expects.
class Headers {
 public:
  /// Ignores `segment.payload`.
  static Headers tcp(const Segment& segment, std::size_t payload_size);
  static Headers udp(const Route& route, std::size_t payload_size);
  static Headers icmp(IpAddress source, IpAddress destination, std::uint8_t type, std::uint8_t code,
                      std::uint32_t rest, std::size_t payload_size);

  Bytes bytes() const { return Bytes(bytes_).first(size_); }
  Bytes transport() const { return bytes().subspan(ipv4_header_size); }
  Protocol protocol() const { return static_cast<Protocol>(bytes_[9]); }
  /// From the start of the transport header.
  std::size_t checksum_offset() const;
  void complete_checksum(Pieces payload);
  /// Of each part, if this is a TCP packet that stands for several. Otherwise 0.
  std::uint16_t segment_size() const { return segment_size_; }

 private:
  Headers(Protocol protocol, const Route& route, std::size_t transport_size, std::size_t payload_size);

  std::array<std::uint8_t, ipv4_header_size + tcp_header_size + 8> bytes_{};
  std::size_t size_;
  std::uint16_t segment_size_ = 0;
};

/// The reset that answers `segment`.
Segment reset_for(const Segment& segment);

enum class Unreachable : std::uint8_t { protocol = 2, port = 3, prohibited = 13 };

/// An ICMP message, which points into the packet that it answers.
struct IcmpReply {
  Headers headers;
  Bytes payload;
};

/// The part of a packet that an ICMP error quotes. It parses as a packet of its own only as far as its
/// headers.
Bytes quotation_of(const Ipv4Packet& packet);
IcmpReply unreachable(IpAddress reporter, IpAddress sender, Unreachable why, Bytes quotation);
/// Nothing unless `packet` is an echo request.
std::optional<IcmpReply> echo_reply_for(const Ipv4Packet& packet);
/// RFC 1122 forbids an error about an error, a later fragment, or a packet to many.
bool deserves_error(const Ipv4Packet& packet);

}  // namespace pvisor::engine
