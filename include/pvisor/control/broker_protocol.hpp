#pragma once

#include "pvisor/base/address.hpp"

/// What the broker's supervisor and the engine say to each other. A message is on the path of every connect,
/// so it is a few bytes and not JSON.
namespace pvisor::control {

enum class BrokerKind : std::uint8_t {
  open,         ///< Dial the endpoint.
  opened,       ///< The answer, with 0 or an errno.
  relay,        ///< Carries the socket that the workload's is connected to.
  abandon,      ///< The workload has lost interest.
  dns,          ///< Carries the other end of what the workload takes for a UDP socket.
  refused_udp,  ///< The workload tried UDP to the endpoint. For the record only.
};

struct BrokerBody {
  std::uint32_t id = 0;
  Endpoint endpoint{IpAddress(0)};
  int error = 0;

  std::string encode() const {
    const auto error_bits = static_cast<std::size_t>(error);
    return std::string(
        as_text(Writer().u32(id).u32(endpoint.address.v4()).u16(endpoint.port).u16(error_bits).take()));
  }
  static BrokerBody decode(std::string_view text) {
    Reader reader(as_bytes(text));
    return {reader.u32(), {IpAddress(reader.u32()), reader.u16()}, reader.u16()};
  }
};

}  // namespace pvisor::control
