#include "pvisor/engine/packet/dhcp.hpp"

#include "pvisor/base/address.hpp"

namespace pvisor::engine {
namespace {

enum Type : std::uint8_t { discover = 1, offer = 2, request = 3, ack = 5, nak = 6 };
enum Option : std::uint8_t {
  padding = 0,
  netmask = 1,
  router = 3,
  resolver = 6,
  interface_mtu = 26,
  requested_address = 50,
  lease_time = 51,
  message_type = 53,
  server_identifier = 54,
  end = 255,
};

constexpr std::uint32_t magic_cookie = 0x63825363;
constexpr std::size_t bootp_names_size = 64 + 128;
constexpr std::size_t smallest_bootp_message = 300;

struct Request {
  Bytes transaction;
  std::uint16_t flags = 0;
  IpAddress wanted;
  Bytes hardware_address;
  std::uint8_t type = 0;
};

std::optional<Request> parse(Bytes bytes) {
  Reader reader(bytes);
  if (reader.u24() != 0x010106) return std::nullopt;  // A request, over Ethernet.
  reader.take(1);
  Request parsed{.transaction = reader.take(4)};
  reader.take(2);
  parsed.flags = reader.u16();
  parsed.wanted = IpAddress(reader.u32());
  reader.take(12);
  parsed.hardware_address = reader.take(16);
  reader.take(bootp_names_size);
  if (reader.u32() != magic_cookie) return std::nullopt;
  while (!reader.empty()) {
    const std::uint8_t option = reader.u8();
    if (option == end) break;
    if (option == padding) continue;
    Reader value(reader.take(reader.u8()));
    if (option == message_type) parsed.type = value.u8();
    if (option == requested_address) parsed.wanted = IpAddress(value.u32());
  }
  return reader.ok() ? std::optional(parsed) : std::nullopt;
}

}  // namespace

std::optional<ByteString> dhcp_reply_for(Bytes request, std::uint16_t mtu) {
  const auto asked = parse(request);
  if (!asked || (asked->type != discover && asked->type != Type::request)) return std::nullopt;
  Type type = offer;
  if (asked->type == Type::request) type = asked->wanted == guest_network::guest ? ack : nak;

  Writer reply;
  reply.u32(0x02010600).bytes(asked->transaction).zeros(2).u16(asked->flags).zeros(4);
  reply.u32(type == nak ? 0 : guest_network::guest.v4()).zeros(8);
  reply.bytes(asked->hardware_address).zeros(bootp_names_size).u32(magic_cookie);
  reply.u8(message_type).u8(1).u8(type);
  reply.u8(server_identifier).u8(4).bytes(guest_network::router.bytes());
  if (type != nak) {
    reply.u8(lease_time).u8(4).u32(0xffffffff);
    reply.u8(netmask).u8(4).bytes(guest_network::netmask.bytes());
    reply.u8(router).u8(4).bytes(guest_network::router.bytes());
    reply.u8(resolver).u8(4).bytes(guest_network::router.bytes());
    reply.u8(interface_mtu).u8(2).u16(mtu);
  }
  reply.u8(end);
  return reply.zeros(smallest_bootp_message - reply.size()).take();
}

}  // namespace pvisor::engine
