#pragma once

#include <optional>
#include <utility>

#include "pvisor/base/clock.hpp"

namespace pvisor {

/// Tells a delivery that is slow from one that has stopped. The kernel has no event for either, so callers
/// poll.
class Progress {
 public:
  /// `mark` is any number that changes whenever bytes have moved.
  Duration stalled_for(std::uint64_t mark) {
    if (std::exchange(mark_, mark) != mark) since_ = Clock::now();
    return Clock::now() - since_;
  }

 private:
  std::optional<std::uint64_t> mark_;
  Instant since_;
};

}  // namespace pvisor
