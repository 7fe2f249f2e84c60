#pragma once

#include <algorithm>
#include <cstdint>

#include "pvisor/base/clock.hpp"

namespace pvisor::engine {

/// One direction of one bandwidth limit. Flows that share it book their turns ahead, in order, so none
/// starves.
class Pacer {
 public:
  explicit Pacer(std::uint64_t bytes_per_second) : rate_(static_cast<double>(bytes_per_second)) {}

  /// The most to book at once.
  std::size_t slice() const { return static_cast<std::size_t>(std::clamp(rate_ / 200, 1.0, 1e6)); }

  /// Books `bytes`, and returns how long to wait before sending them.
  Duration reserve(std::size_t bytes, Instant now) {
    paid_until_ = std::max(paid_until_, now - burst) + time_for(bytes);
    return std::max(paid_until_ - now, Duration::zero());
  }

  /// Gives back what was booked and not used.
  void refund(std::size_t bytes) { paid_until_ -= time_for(bytes); }

 private:
  static constexpr std::chrono::milliseconds burst{100};

  Duration time_for(std::size_t bytes) const {
    return Duration(static_cast<Duration::rep>(static_cast<double>(bytes) * 1e9 / rate_));
  }

  double rate_;
  Instant paid_until_ = Instant::min();
};

}  // namespace pvisor::engine
