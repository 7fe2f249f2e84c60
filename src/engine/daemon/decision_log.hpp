#pragma once

#include "pvisor/base/clock.hpp"
#include "pvisor/os/fd.hpp"
#include "pvisor/record/event.hpp"

namespace pvisor::engine {

/// Writes decisions to the journal as structured entries, or else to standard error. It never waits: a reader
/// that has stopped misses lines, and the run's own record has them all.
class DecisionLog {
 public:
  DecisionLog();
  void write(const std::string& run_id, const record::Event& event);

 private:
  static constexpr unsigned most_per_second = 200;

  Fd journal_;
  Instant second_;
  unsigned written_ = 0;
};

}  // namespace pvisor::engine
