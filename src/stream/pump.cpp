#include "pvisor/stream/pump.hpp"

#include "pvisor/stream/budget.hpp"

namespace pvisor {

using namespace std::chrono_literals;
using Input = Stream::Input;

Pump::Pump(Reactor& reactor, Stream& inside, Stream& outside, Observer& observer, Duration patience)
    : inside_(inside), outside_(outside), observer_(observer), patience_(patience), poll_(reactor) {
  for (Stream* stream : {&inside, &outside}) stream->on_ready([this] { advance(); });
}

Pump::~Pump() { release(); }

void Pump::release() {
  if (std::exchange(ended_, true)) return;
  poll_.cancel();
  for (Stream* stream : {&inside_, &outside_}) stream->on_ready(nullptr);
}

void Pump::advance() {
  advance_again_ = true;
  if (std::exchange(advancing_, true)) return;  // A MemoryStream's peer may flush from inside a write.
  while (!ended_ && std::exchange(advance_again_, false)) {
    move(outbound_, outside_.peer_closed());
    // With nobody to deliver to, keep reading: a server that can't write may stop reading what we owe it.
    if (!ended_) move(inbound_, inside_is_gone());
    if (!ended_ && !advance_again_) settle();
  }
  advancing_ = false;
}

void Pump::workload_exited() {
  exited_ = true;
  poll_.cancel();
  advance();
}

void Pump::move(Direction& direction, bool discarding) {
  const std::size_t room = discarding ? SIZE_MAX : direction.to.room();
  if (const Received data = room > 0 ? direction.from.read(room) : Received{}; data.size > 0) {
    if (!discarding && !show(direction, data)) return end(Outcome::refused, true, true);
    const std::size_t taken = discarding ? data.size : direction.to.write(data);
    if (ended_) return;
    (discarding ? direction.discarded : direction.moved) += taken;
    direction.shown -= std::min(taken, direction.shown);
    direction.from.consume(taken);
    advance_again_ |= !discarding && direction.to.peer_closed();
  }
  if (ended_ || discarding || direction.finished || direction.from.input() != Input::finished) return;
  direction.finished = true;
  direction.to.shut_down();
}

bool Pump::show(Direction& direction, const Received& data) {
  std::size_t skipped = std::exchange(direction.shown, std::max(direction.shown, data.size));
  for (const Bytes piece : data.pieces) {
    const Bytes fresh = piece.subspan(std::min(skipped, piece.size()));
    skipped -= piece.size() - fresh.size();
    if (fresh.empty()) continue;
    if (&direction == &inbound_) {
      observer_.on_inbound(fresh);
    } else if (!observer_.on_outbound(fresh)) {
      return false;
    }
  }
  return true;
}

void Pump::settle() {
  const bool inside_done = inside_.input() != Input::open;
  const bool outside_done = outside_.input() != Input::open;
  if (outside_.peer_closed()) {
    // What it sent before it broke still goes inside, unless that only writes and never reads.
    const bool owed = !inside_is_gone() && outbound_.discarded <= Budget::largest_window;
    if (!owed || (outside_done && inside_.undelivered() == 0)) return end(Outcome::broken, true, true);
  } else if (inside_done && (outside_done || inside_is_gone())) {
    // A close with input unread, or with a reset, makes the kernel drop what it has not yet sent.
    const bool was_reset = inside_.input() == Input::reset;
    if ((inside_is_gone() || inside_.undelivered() == 0) && outside_.undelivered() == 0)
      return end(was_reset ? Outcome::reset : Outcome::closed, was_reset, !inbound_.finished);
  } else if (!inside_is_gone()) {
    return;
  }
  wait_for_delivery();
}

/// The kernel has no event for "all was acknowledged", so the last step of a flow is polled.
void Pump::wait_for_delivery() {
  if (poll_.running()) return;
  poll_interval_ = std::clamp<Duration>(poll_interval_ * 2, 1ms, exited_ ? 50ms : 1s);
  poll_.start(poll_interval_, [this] {
    if (!inside_is_gone()) return advance();
    const std::uint64_t delivered = outbound_.moved - outside_.undelivered();
    if (std::exchange(delivered_, delivered) != delivered) last_progress_ = Clock::now();
    if (Clock::now() - last_progress_ < patience_) return advance();
    lost_ = undelivered();
    end(Outcome::stalled, true, true);
  });
}

std::size_t Pump::undelivered() { return ended_ ? lost_ : outbound_.shown + outside_.undelivered(); }

void Pump::close(bool reset) { end(reset ? Outcome::reset : Outcome::closed, reset, reset); }

void Pump::end(Outcome outcome, bool reset_outside, bool reset_inside) {
  if (ended_) return;
  release();
  outside_.close(reset_outside);
  inside_.close(reset_inside);
  observer_.on_ended(outcome);
}

}  // namespace pvisor
