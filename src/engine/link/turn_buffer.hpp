#pragma once

#include <array>

#include "pvisor/base/bytes.hpp"
#include "pvisor/base/limits.hpp"

namespace pvisor::engine {

/// The largest packet, with any link's framing.
constexpr std::size_t largest_frame = 65535 + 64;
constexpr int frames_in_a_turn = 64;
/// Of what waits for a guest. Further frames are dropped.
constexpr std::size_t most_unsent = std::size_t{4} << 20;

/// Where a link reads to. Nothing points into it once a turn has ended.
inline MutableBytes turn_buffer() {
  alignas(64) static std::array<std::uint8_t, turn_size + largest_frame> buffer;
  return buffer;
}

}  // namespace pvisor::engine
