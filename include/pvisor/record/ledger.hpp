#pragma once

#include <functional>
#include <set>
#include <string>

#include "pvisor/base/limits.hpp"
#include "pvisor/record/metrics.hpp"

namespace pvisor::record {

/// One run's counters and events, as the engine gathers them between reports. It does no I/O.
class Ledger {
 public:
  struct Observer {
    /// There is something to report, for the first time since the last report.
    std::function<void()> on_news = [] {};
    /// An event that is within the budgets.
    std::function<void(const Event&)> on_event = [](const Event&) {};
  };

  /// An open flow's place in the ledger. Its end is recorded when this is destroyed.
  class Account {
   public:
    Account(Ledger& ledger, Event opened, bool private_address);
    Account(const Account&) = delete;
    ~Account();

    void count_sent(std::size_t bytes);
    void count_received(std::size_t bytes);
    /// A name inside it was denied, which has an event of its own.
    void note_mismatch();
    /// A live change denies it.
    void note_cut(const policy::Verdict& verdict);
    void note_parent_failure(std::string error);
    void set_error(std::string error) { close_.error = std::move(error); }

   private:
    Ledger& ledger_;
    Event close_;
    TargetStats* target_;
  };

  Ledger(std::string run_id, const Limits& limits, Observer observer);

  /// Counts and logs a decision. An allowed flow gets an Account instead.
  void record_decision(Event event);
  /// Logs without counting.
  void log(Event event);
  /// For changing a counter that no event moves.
  Counters& counters();

  const Metrics& metrics() const { return metrics_; }
  /// The counters, and the targets that changed since the last call.
  Metrics take_report();
  std::string take_lines() { return std::exchange(lines_, {}); }
  /// Adds the line that says how many were dropped, if any were.
  void conclude();

 private:
  void append(Event event, std::size_t& room);
  TargetStats* count(const Event& event);
  TargetStats* target_for(const Event& event);
  void touch(TargetStats* target);

  std::string run_id_;
  Limits room_;  // What is left of each budget.
  Observer observer_;
  Metrics metrics_;
  std::set<TargetStats*> changed_;
  std::string lines_;
  std::uint64_t flows_ = 0;
  bool has_news_ = false;
};

}  // namespace pvisor::record
