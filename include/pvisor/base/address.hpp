#pragma once

#include <sys/socket.h>

#include <array>
#include <compare>
#include <optional>
#include <string>
#include <string_view>

#include "pvisor/base/bytes.hpp"

namespace pvisor {

/// IPv4 or IPv6. An IPv4 address and its IPv4-mapped form are the same value.
class IpAddress {
 public:
  constexpr IpAddress() = default;
  constexpr explicit IpAddress(std::uint32_t v4) {
    bytes_[10] = bytes_[11] = 0xff;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < 4; ++i) bytes_[15 - i] = static_cast<std::uint8_t>(v4 >> (8 * i));
  }
  /// From 4 or 16 bytes in network order.
  static std::optional<IpAddress> from_bytes(Bytes bytes);
  /// Strict: no octal, hexadecimal or short IPv4 forms, no brackets and no zone.
  static std::optional<IpAddress> parse(std::string_view text);

  bool is_v4() const;
  bool is_loopback() const;
  std::uint32_t v4() const { return Reader(Bytes(bytes_).last(4)).u32(); }
  Bytes bytes() const { return is_v4() ? Bytes(bytes_).last(4) : Bytes(bytes_); }
  const std::array<std::uint8_t, 16>& mapped() const { return bytes_; }
  unsigned bits() const { return is_v4() ? 32 : 128; }
  /// With all but the first `prefix` of its `bits` cleared.
  IpAddress masked(unsigned prefix) const;
  std::string to_string() const;

  auto operator<=>(const IpAddress&) const = default;

 private:
  std::array<std::uint8_t, 16> bytes_{};
};

struct Subnet {
  IpAddress base;
  unsigned prefix = 0;

  bool contains(IpAddress address) const {
    return address.is_v4() == base.is_v4() && address.masked(prefix) == base;
  }
  auto operator<=>(const Subnet&) const = default;
};

struct Endpoint {
  IpAddress address;
  std::uint16_t port = 0;

  std::string to_string() const;
  auto operator<=>(const Endpoint&) const = default;
};

/// An address as the socket calls take and give it.
struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  SocketAddress() = default;
  /// For a socket of the given family; by default, the address's own.
  explicit SocketAddress(const Endpoint& endpoint, int family = AF_UNSPEC);

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
  int family() const { return storage.ss_family; }
};

/// Nothing unless `address` is IPv4 or IPv6.
std::optional<Endpoint> endpoint_of(const sockaddr* address);

/// The network that every guest sees.
namespace guest_network {
constexpr IpAddress guest{0xc0000202};   // 192.0.2.2
constexpr IpAddress router{0xc0000201};  // 192.0.2.1
constexpr IpAddress netmask{0xffffff00};
constexpr std::uint16_t smallest_mtu = 1280;
constexpr std::uint16_t largest_mtu = 65520;
constexpr std::uint16_t dns_port = 53;
}  // namespace guest_network

constexpr IpAddress loopback_v4{0x7f000001};
IpAddress loopback_v6();

}  // namespace pvisor
