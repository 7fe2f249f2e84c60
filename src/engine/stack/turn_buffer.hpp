#pragma once

#include <array>

#include "pvisor/base/bytes.hpp"
#include "pvisor/base/limits.hpp"
#include "pvisor/event/reactor.hpp"

namespace pvisor::engine {

/// The largest packet, with any link's framing.
constexpr std::size_t largest_frame = 65535 + 64;

/// Where every link reads to. Nothing points into it once a turn has ended, so one serves all runs.
inline MutableBytes turn_buffer(const Reactor& reactor) {
  alignas(64) static std::array<std::uint8_t, long_turn + largest_frame> buffer;
  return MutableBytes(buffer).first((reactor.is_shared() ? short_turn : long_turn) + largest_frame);
}

}  // namespace pvisor::engine
