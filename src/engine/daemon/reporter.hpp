#pragma once

#include "pvisor/control/protocol.hpp"
#include "pvisor/event/channel.hpp"
#include "pvisor/record/ledger.hpp"

namespace pvisor::engine {

/// Sends a run's events, counters and captures to its launcher, in batches. A launcher that is stopped or
/// slow never holds the run up: events are bounded by their budgets, and the rest is dropped and counted.
class Reporter {
 public:
  Reporter(Reactor& reactor, Channel& channel, const control::RunSpec& spec,
           std::function<void(const record::Event&)> on_event);

  record::Ledger& ledger() { return ledger_; }
  void capture_call(const std::string& line);
  void capture_packet(Bytes head, Bytes rest);
  /// Sends all that is new, now.
  void report();

 private:
  static constexpr std::size_t largest_backlog = std::size_t{32} << 20;

  void report_soon();

  Channel& channel_;
  record::Ledger ledger_;
  std::size_t capture_room_;
  std::string packets_;
  Timer next_report_;
};

}  // namespace pvisor::engine
