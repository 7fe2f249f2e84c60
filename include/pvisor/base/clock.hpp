#pragma once

#include <chrono>
#include <cstdint>

namespace pvisor {

/// The monotonic clock behind every timer. `now` has an object file to itself, so that a test program can
/// link a clock that it moves by hand.
struct Clock {
  using duration = std::chrono::nanoseconds;
  using rep = duration::rep;
  using period = duration::period;
  using time_point = std::chrono::time_point<Clock>;
  static constexpr bool is_steady = true;
  static time_point now();
};

using Duration = Clock::duration;
using Instant = Clock::time_point;

/// The wall clock, for records only.
inline std::int64_t unix_ms() {
  using namespace std::chrono;
  return duration_cast<milliseconds>(system_clock::now().time_since_epoch()).count();
}

}  // namespace pvisor
