#pragma once

#include <array>

#include "pvisor/base/clock.hpp"
#include "pvisor/os/fd.hpp"
#include "pvisor/record/event.hpp"

namespace pvisor::engine {

/// Writes decisions to the journal as structured entries, or else to standard error. It never waits: a reader
/// that has stopped misses lines, and the run's own record has them all.
class DecisionLog {
 public:
  DecisionLog();
  /// The journal's socket, or -1.
  int descriptor() const { return journal_.get(); }
  void write(const std::string& run_id, const record::Event& event);

 private:
  static constexpr unsigned most_per_second = 200;  // Of denials, and again of the rest.

  Fd journal_;
  Instant second_;
  std::array<unsigned, 2> written_{};
};

}  // namespace pvisor::engine
