#pragma once

#include <array>
#include <optional>

#include "pvisor/base/address.hpp"

namespace pvisor::engine {

using MacAddress = std::array<std::uint8_t, 6>;
constexpr MacAddress router_mac{0x02, 0x00, 0xc0, 0x00, 0x02, 0x01};
constexpr MacAddress broadcast_mac{0xff, 0xff, 0xff, 0xff, 0xff, 0xff};

enum class EtherType : std::uint16_t { ipv4 = 0x0800, arp = 0x0806 };
constexpr std::size_t ethernet_header_size = 14;

struct Frame {
  MacAddress source{};
  EtherType type{};
  Bytes payload;
};

std::optional<Frame> parse_ethernet(Bytes bytes);
/// Of a frame from the router.
std::array<std::uint8_t, ethernet_header_size> ethernet_header(const MacAddress& to, EtherType type);

/// The router answers for every address but the guest's own, which a DHCP client asks about to see that it is
/// free. Nothing if `arp` needs no answer.
std::optional<ByteString> arp_reply_for(Bytes arp);

}  // namespace pvisor::engine
