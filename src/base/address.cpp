#include "pvisor/base/address.hpp"

#include <arpa/inet.h>
#include <netinet/in.h>

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

namespace pvisor {

std::optional<IpAddress> IpAddress::from_bytes(Bytes bytes) {
  if (bytes.size() == 4) return IpAddress(Reader(bytes).u32());
  if (bytes.size() != 16) return std::nullopt;
  IpAddress address;
  std::copy(bytes.begin(), bytes.end(), address.bytes_.begin());
  return address;
}

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  const bool v6 = text.find(':') != std::string_view::npos;
  std::array<std::uint8_t, 16> bytes{};
  if (inet_pton(v6 ? AF_INET6 : AF_INET, std::string(text).c_str(), bytes.data()) != 1) return std::nullopt;
  return from_bytes(Bytes(bytes).first(v6 ? 16 : 4));
}

bool IpAddress::is_v4() const {
  static constexpr IpAddress any_v4{0};
  return std::memcmp(bytes_.data(), any_v4.bytes_.data(), 12) == 0;
}

bool IpAddress::is_loopback() const { return is_v4() ? bytes_[12] == 127 : *this == loopback_v6(); }

IpAddress IpAddress::masked(unsigned prefix) const {
  IpAddress network = *this;
  const unsigned kept = prefix + 128 - bits();
  for (unsigned i = kept / 8; i < 16; ++i) {
    network.bytes_[i] &= static_cast<std::uint8_t>(i == kept / 8 ? 0xff00U >> (kept % 8) : 0);
  }
  return network;
}

std::string IpAddress::to_string() const {
  if (is_v4()) return fmt::format("{}.{}.{}.{}", bytes_[12], bytes_[13], bytes_[14], bytes_[15]);
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET6, bytes_.data(), text.data(), text.size());
}

std::string Endpoint::to_string() const {
  return address.is_v4() ? fmt::format("{}:{}", address.to_string(), port)
                         : fmt::format("[{}]:{}", address.to_string(), port);
}

SocketAddress::SocketAddress(const Endpoint& endpoint, int family) {
  if (endpoint.address.is_v4() && family != AF_INET6) {
    const sockaddr_in v4{AF_INET, htons(endpoint.port), {htonl(endpoint.address.v4())}};
    size = sizeof v4;
    std::memcpy(&storage, &v4, size);
  } else {
    sockaddr_in6 v6{AF_INET6, htons(endpoint.port)};
    std::memcpy(&v6.sin6_addr, endpoint.address.mapped().data(), sizeof v6.sin6_addr);
    size = sizeof v6;
    std::memcpy(&storage, &v6, size);
  }
}

std::optional<Endpoint> endpoint_of(const sockaddr* address) {
  if (address->sa_family == AF_INET) {
    sockaddr_in v4{};
    std::memcpy(&v4, address, sizeof v4);
    return Endpoint{IpAddress(ntohl(v4.sin_addr.s_addr)), ntohs(v4.sin_port)};
  }
  if (address->sa_family != AF_INET6) return std::nullopt;
  sockaddr_in6 v6{};
  std::memcpy(&v6, address, sizeof v6);
  return Endpoint{*IpAddress::from_bytes(v6.sin6_addr.s6_addr), ntohs(v6.sin6_port)};
}

IpAddress loopback_v6() { return *IpAddress::from_bytes(in6addr_loopback.s6_addr); }

}  // namespace pvisor
