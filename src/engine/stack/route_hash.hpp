#pragma once

#include <random>

#include "pvisor/engine/packet/packet.hpp"

namespace pvisor::engine {

/// Keyed, since a guest chooses its ports and would otherwise choose them to collide.
struct RouteHash {
  std::size_t operator()(const Route& route) const {
    static const std::uint64_t key = std::mt19937_64(std::random_device()())() | 1U;
    const std::uint64_t tuple = std::uint64_t{route.destination.address.v4()} << 32U |
                                std::uint64_t{route.destination.port} << 16U | route.source.port;
    return tuple * key >> 32U;
  }
};

}  // namespace pvisor::engine
