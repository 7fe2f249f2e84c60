#pragma once

#include "pvisor/base/address.hpp"

/// What the broker's supervisor and the engine say to each other. A message is on the path of every connect,
/// so it is a few bytes and not JSON.
namespace pvisor::control {

enum class BrokerKind : std::uint8_t {
  open,      ///< Dial the endpoint.
  opened,    ///< The answer, with 0 or an errno.
  relay,     ///< Carries the socket that the workload's is connected to.
  abandon,   ///< The workload has lost interest.
  datagram,  ///< Either way, between the workload's UDP socket of that id and the endpoint.
  refused,   ///< The endpoint takes no datagrams. With EACCES, it never will.
};

struct BrokerBody {
  std::uint32_t id = 0;
  Endpoint endpoint{IpAddress(0)};
  int error = 0;
  Bytes payload;

  std::string encode() const {
    const auto error_bits = static_cast<std::size_t>(error);
    return std::string(as_text(Writer()
                                   .u32(id)
                                   .bytes(endpoint.address.mapped())
                                   .u16(endpoint.port)
                                   .u16(error_bits)
                                   .bytes(payload)
                                   .take()));
  }
  /// Its payload points into `text`.
  static BrokerBody decode(std::string_view text) {
    Reader reader(as_bytes(text));
    return {reader.u32(),
            {IpAddress::from_bytes(reader.take(16)).value_or(IpAddress()), reader.u16()},
            reader.u16(),
            reader.rest()};
  }
};

}  // namespace pvisor::control
