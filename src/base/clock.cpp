#include "pvisor/base/clock.hpp"

namespace pvisor {

Instant Clock::now() { return Instant(std::chrono::steady_clock::now().time_since_epoch()); }

}  // namespace pvisor
