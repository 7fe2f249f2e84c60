#include "pvisor/engine/packet/ethernet.hpp"

#include <algorithm>

namespace pvisor::engine {

std::optional<Frame> parse_ethernet(Bytes bytes) {
  Reader reader(bytes);
  reader.take(6);  // There is only the router to send to.
  const Bytes source = reader.take(6);
  Frame frame{.type = static_cast<EtherType>(reader.u16()), .payload = reader.rest()};
  if (!reader.ok()) return std::nullopt;
  std::copy(source.begin(), source.end(), frame.source.begin());
  return frame;
}

std::array<std::uint8_t, ethernet_header_size> ethernet_header(const MacAddress& to, EtherType type) {
  std::array<std::uint8_t, ethernet_header_size> header{};
  std::copy(router_mac.begin(), router_mac.end(), std::copy(to.begin(), to.end(), header.begin()));
  store_u16(header, 12, static_cast<std::uint16_t>(type));
  return header;
}

std::optional<ByteString> arp_reply_for(Bytes arp) {
  constexpr std::uint32_t ethernet_and_ipv4 = 0x00010800;
  constexpr std::uint16_t address_sizes = 0x0604;
  constexpr std::uint16_t request = 1;
  constexpr std::uint16_t reply = 2;

  Reader reader(arp);
  if (reader.u32() != ethernet_and_ipv4 || reader.u16() != address_sizes || reader.u16() != request)
    return {};
  const Bytes asker = reader.take(10);  // Its hardware and IP addresses.
  reader.take(6);
  const IpAddress wanted(reader.u32());
  if (!reader.ok() || wanted == guest_network::guest) return {};
  Writer answer;
  answer.u32(ethernet_and_ipv4).u16(address_sizes).u16(reply);
  return answer.bytes(router_mac).bytes(wanted.bytes()).bytes(asker).take();
}

}  // namespace pvisor::engine
