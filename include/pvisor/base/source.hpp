#pragma once

#include <cstdint>

namespace pvisor {

/// Tells which of a workload's sockets something came from, so that the supervisor can say whose it is. 0 if
/// that is not known.
using Source = std::uint32_t;

/// On a link the number is the socket's port. Under the broker it is the broker's own.
constexpr Source tcp_source(std::uint32_t number) { return 2 * number; }
constexpr Source udp_source(std::uint32_t number) { return 2 * number + 1; }

}  // namespace pvisor
