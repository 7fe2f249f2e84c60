#include "pvisor/launcher/run/lifecycle.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <utility>

namespace pvisor::launcher {

Lifecycle::Lifecycle(std::optional<Duration> timeout, bool owns_guest, Instant now)
    : timeout_(timeout),
      owns_guest_(owns_guest),
      give_up_at_(now + std::min<Duration>(longest_start, timeout.value_or(longest_start) + grace)) {}

Lifecycle::Actions Lifecycle::on_engine_ready(Instant now) {
  if (state_ != State::starting) return {};
  state_ = State::running;
  give_up_at_.reset();
  if (timeout_) timeout_at_ = now + *timeout_;
  return {Action::start_guest};
}

Lifecycle::Actions Lifecycle::on_ending_signal(int signal, Instant now) {
  Actions actions;
  asked_to_end_ = true;
  if (state_ == State::ended || (state_ == State::running && owns_guest_))
    return actions;  // The guest decides.
  if (!ending_signal_) ending_signal_ = signal;
  if (state_ == State::starting) {
    state_ = State::ended;
  } else {
    abort(now, actions);
  }
  return actions;
}

Lifecycle::Actions Lifecycle::on_guest_exit(int wait_status, Instant now) {
  // Init has a deadline of its own, and may have met that while we were stopped.
  timed_out_ |=
      state_ == State::running && timeout_at_ && *timeout_at_ + grace <= now && WIFSIGNALED(wait_status);
  if (state_ != State::running) return {};
  wait_status_ = wait_status;
  state_ = State::delivering;
  announce_at_ = now + grace;
  Actions actions{Action::finish_engine};
  // A guest that ended in good order after a signal may have sent something last, which is delivered in full.
  if (asked_to_end_) {
    abort_at_ = now + grace;
    answer_defers_abort_ = !WIFSIGNALED(wait_status);
    if (answer_defers_abort_) actions.push_back(Action::ping_engine);
  }
  check_ended();
  return actions;
}

void Lifecycle::on_engine_answer() {
  if (answer_defers_abort_) abort_at_.reset();
}

Lifecycle::Actions Lifecycle::on_engine_finished(Instant now) {
  Actions actions =
      on_time(now);  // It has a deadline of its own, and may have met that while we were stopped.
  engine_done_ = true;
  check_ended();
  return actions;
}

Lifecycle::Actions Lifecycle::on_engine_lost(Instant now) {
  Actions actions;
  engine_done_ = true;
  if (state_ == State::starting) state_ = State::ended;
  if (state_ == State::running) abort(now, actions);
  check_ended();
  return actions;
}

Lifecycle::Actions Lifecycle::on_time(Instant now) {
  Actions actions;
  if (state_ == State::ended) return actions;
  const auto is_due = [now](std::optional<Instant>& time) {
    return time && *time <= now && std::exchange(time, std::nullopt);
  };
  if (const auto deadline = timeout_at_; is_due(timeout_at_)) {
    timed_out_ = state_ == State::running;
    grace_ends_at_ = *deadline + (owns_guest_ ? grace : Duration::zero());
    if (timed_out_ && owns_guest_) actions.push_back(Action::terminate_guest);
  }
  if (is_due(grace_ends_at_)) {
    timed_out_ = true;
    abort(now, actions);
  }
  if (is_due(abort_at_)) abort(now, actions);
  if (is_due(announce_at_) && !give_up_at_) actions.push_back(Action::announce_delivery);
  if (is_due(give_up_at_)) {
    if (state_ == State::running) actions.push_back(Action::kill_sandbox);
    timed_out_ |= state_ == State::starting && timeout_ && *timeout_ + grace <= longest_start;
    unresponsive_ = !engine_done_;
    state_ = State::ended;
  }
  return actions;
}

void Lifecycle::abort(Instant now, Actions& actions) {
  if (give_up_at_) return;
  give_up_at_ = now + patience;
  if (state_ == State::running && owns_guest_) actions.push_back(Action::kill_guest);
  if (state_ == State::running && !owns_guest_) state_ = State::delivering;
  if (!engine_done_) actions.push_back(Action::abort_engine);
  check_ended();
}

void Lifecycle::check_ended() {
  if (state_ == State::delivering && engine_done_) state_ = State::ended;
}

std::optional<Instant> Lifecycle::next_deadline() const {
  std::optional<Instant> next;
  for (const auto& time : {timeout_at_, grace_ends_at_, abort_at_, announce_at_, give_up_at_}) {
    if (time && (!next || *time < *next)) next = time;
  }
  return next;
}

}  // namespace pvisor::launcher
