#pragma once

#include "pvisor/base/clock.hpp"
#include "pvisor/base/fd.hpp"
#include "pvisor/record/event.hpp"

/// What the shared daemon has and a private engine has not: a socket, a log and a service manager.
namespace pvisor::daemon {

/// From systemd if it passed one, and otherwise made at the usual place.
Fd open_control_socket();

/// Writes decisions to the journal as structured entries, or else to standard error.
class DecisionLog {
 public:
  DecisionLog();
  void write(const std::string& run_id, const record::Event& event);

 private:
  static constexpr unsigned most_per_second = 200;  // The run's own record has them all.

  bool to_journal_;
  Instant second_;
  unsigned written_ = 0;
};

void announce_ready();
void announce_stopping();

}  // namespace pvisor::daemon
