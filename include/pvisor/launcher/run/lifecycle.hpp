#pragma once

#include <optional>
#include <vector>

#include "pvisor/base/clock.hpp"

namespace pvisor::launcher {

/// When a run starts, is stopped and ends. It does no I/O and reads no clock: each event returns what to do.
///
///     starting ── engine ready ── running ── guest exits ── delivering ── engine finishes ── ended
///
/// A timeout, a signal or a lost engine sets a time to abort. Whatever hasn't obeyed soon after that is left
/// behind.
class Lifecycle {
 public:
  enum class State { starting, running, delivering, ended };
  enum class Action {
    start_guest,
    terminate_guest,  ///< With SIGTERM.
    kill_guest,
    kill_sandbox,  ///< Its init has not obeyed.
    finish_engine,
    ping_engine,
    abort_engine,
    announce_delivery,
  };
  using Actions = std::vector<Action>;

  /// From SIGTERM to SIGKILL, and the end of all traffic.
  static constexpr std::chrono::seconds grace{3};
  /// For the engine and init to obey an abort.
  static constexpr std::chrono::seconds patience{2};
  static constexpr std::chrono::seconds longest_start{30};

  /// `owns_guest` is false for `attach`, whose guest we can't signal.
  Lifecycle(std::optional<Duration> timeout, bool owns_guest, Instant now);

  Actions on_engine_ready(Instant now);
  /// One of the signals that ask a program to end. A guest that we own has been sent it too.
  Actions on_ending_signal(int signal, Instant now);
  Actions on_guest_exit(int wait_status, Instant now);
  void on_engine_answer();
  Actions on_engine_finished(Instant now);
  Actions on_engine_lost(Instant now);
  /// To be called at `next_deadline`.
  Actions on_time(Instant now);

  State state() const { return state_; }
  std::optional<Instant> next_deadline() const;

  // How it ended.
  std::optional<int> wait_status() const { return wait_status_; }
  bool timed_out() const { return timed_out_; }
  /// The signal that ended the run, where that was not by ending the guest.
  std::optional<int> ending_signal() const { return ending_signal_; }
  bool engine_is_unresponsive() const { return unresponsive_; }

 private:
  void abort(Instant now, Actions& actions);
  void check_ended();

  std::optional<Duration> timeout_;
  bool owns_guest_;
  State state_ = State::starting;
  bool engine_done_ = false;
  bool asked_to_end_ = false;
  bool timed_out_ = false;
  bool unresponsive_ = false;
  std::optional<int> wait_status_;
  std::optional<int> ending_signal_;

  std::optional<Instant> timeout_at_;
  std::optional<Instant> grace_ends_at_;  // After the timeout.
  std::optional<Instant> abort_at_;       // After a signal.
  bool answer_defers_abort_ = false;
  std::optional<Instant> give_up_at_;
  std::optional<Instant> announce_at_;
};

}  // namespace pvisor::launcher
