#pragma once

#include <array>

#include "pvisor/base/bytes.hpp"
#include "pvisor/base/limits.hpp"

namespace pvisor::stack {

/// The largest packet, with any link's framing.
constexpr std::size_t largest_frame = 65535 + 64;

/// Where every link reads to. Nothing points into it once a turn has ended, so one serves all runs.
inline MutableBytes turn_buffer() {
  alignas(64) static std::array<std::uint8_t, bytes_per_turn + largest_frame> buffer;
  return buffer;
}

}  // namespace pvisor::stack
