#include "pvisor/engine/flow/relay.hpp"

#include "pvisor/base/error.hpp"
#include "pvisor/engine/egress/egress.hpp"

namespace pvisor::engine {

using namespace std::chrono_literals;

Relay::Relay(std::unique_ptr<Upstream> upstream, Guest& guest)
    : upstream_(std::move(upstream)),
      guest_(guest),
      inspector_(upstream_->make_inspector()),
      charge_(upstream_->egress().budget()),
      poll_(upstream_->egress().reactor()) {
  upstream_->on_notice([this](Upstream::Notice notice) {
    if (notice == Upstream::Notice::cut) return end(true, true);
    exited_ = true;
    advance();
  });
}

void Relay::from_guest(Bytes data) {
  if (ended_ || refused_) return;
  if (inspector_ &&
      !(inspector_->from_client(data) && upstream_->egress().budget().admits_head(inspector_->buffered()))) {
    refused_ = true;
  } else if (upstream_error_ != 0) {
    discarded_ += data.size();
  } else {
    taken_ += data.size();
    borrowed_.push_back(data);
  }
}

void Relay::guest_vanished() {
  exited_ = true;
  guest_reset_ = guest_reset_ || !guest_finished_;
}

void Relay::advance() {
  if (ended_) return;
  if (refused_) {
    upstream_->note_mismatch();
    return end(true, true);
  }
  push();
  if (awaiting_room_ && (exited_ || guest_reset_ || guest_.room() > 0)) await_data();
  charge_.set(backlog_.capacity() + (inspector_ ? inspector_->buffered() : 0));
  settle();
  if (!ended_) guest_.on_advanced();
}

void Relay::push() {
  if (borrowed_.empty() && backlog_.empty()) return;
  std::size_t sent = 0;
  if (!awaiting_upstream_) {
    const Bytes queued = backlog_.front();
    const Transfer transfer = upstream_->send(queued.empty() ? Pieces(borrowed_) : Pieces(&queued, 1));
    if (transfer.error != 0 && !transfer.would_block()) return upstream_broke(transfer.error);
    sent = transfer.size;
    if (!queued.empty()) backlog_.consume(std::exchange(sent, 0));
  }
  for (const Bytes piece : borrowed_) {
    const std::size_t skipped = std::min(sent, piece.size());
    sent -= skipped;
    if (skipped < piece.size()) backlog_.append(piece.subspan(skipped));
  }
  borrowed_.clear();
  if (backlog_.empty()) return backlog_.clear();
  if (std::exchange(awaiting_upstream_, true)) return;
  upstream_->when_writable([this] {
    awaiting_upstream_ = false;
    advance();
  });
}

void Relay::await_data() {
  awaiting_room_ = false;
  upstream_->when_readable([this] {
    pull();
    advance();
  });
}

void Relay::pull() {
  // With nobody to deliver to, keep reading: a server that can't write may stop reading what we still owe it.
  const bool discarding = exited_ || guest_reset_;
  const std::size_t room = discarding ? SIZE_MAX : guest_.room();
  awaiting_room_ = true;
  if (room == 0) return;
  Block block(std::min(room, in_bulk_ ? Block::bulk_size : Block::usual_size));
  Transfer transfer = upstream_->receive(block.space());
  std::size_t size = transfer.size;
  // A second read finds the end of the stream, which the same segment can then carry, or spares a wait its
  // cost. Under a bandwidth limit it would waste a turn.
  if (size > 0 && size < block.capacity() && !upstream_->is_paced()) {
    transfer = upstream_->receive(block.space().subspan(size));
    size += transfer.size;
  }
  in_bulk_ = size >= Block::usual_size && !upstream_->egress().reactor().is_shared();
  if (size > 0 && !discarding) {
    if (inspector_) inspector_->from_server(block.first(size));
    guest_.deliver(std::move(block), size, transfer.size == 0 && transfer.error == 0 && upstream_error_ == 0);
  }
  if (transfer.size > 0 || transfer.would_block()) return;
  awaiting_room_ = false;
  upstream_read_out_ = true;
  if (transfer.error != 0) upstream_broke(transfer.error);
  // EPIPE is how a write learns of a reset that came after a FIN. The guest is owed both, in that order.
  if (!discarding && (upstream_error_ == 0 || upstream_error_ == EPIPE)) guest_.deliver_end();
}

void Relay::upstream_broke(int error) {
  if (upstream_error_ == 0) upstream_->note_error(error_text(upstream_error_ = error));
  borrowed_.clear();
  backlog_.clear();
}

void Relay::settle() {
  if (upstream_error_ != 0) {
    // What the upstream sent before it broke still goes to the guest, unless that only writes and never
    // reads.
    const bool owed = !guest_gone() && !exited_ && discarded_ <= Budget::largest_window;
    if (!owed || (upstream_read_out_ && guest_.caught_up())) return end(true, true);
    return poll_later();
  }
  if (guest_finished_ && backlog_.empty()) upstream_->shut_down();
  const bool both_done = guest_finished_ && upstream_read_out_ && guest_.caught_up();
  if (!both_done && !guest_gone()) {
    if (exited_ || (guest_finished_ && upstream_read_out_)) poll_later();
    return;
  }
  // Closing with input unread, or with a reset, would make the kernel drop what it has not yet sent.
  if (backlog_.empty() && upstream_->unacknowledged() == 0)
    return end(guest_reset_ && !both_done, !both_done);
  poll_later();
}

/// The kernel has no event for "all was acknowledged", so the last step of a flow is polled.
void Relay::poll_later() {
  if (poll_.running()) return;

  poll_interval_ = std::clamp<Duration>(poll_interval_ * 2, 1ms, exited_ ? 50ms : 1s);
  poll_.start(poll_interval_, [this] {
    if (const int error = upstream_->failure()) upstream_broke(error);
    const std::size_t owed = backlog_.size() + upstream_->unacknowledged();
    const auto patience = upstream_->egress().limits().delivery_stall;
    if (!(exited_ || guest_reset_) || progress_.stalled_for(2 * taken_ - owed) < patience) return advance();
    upstream_->note_error(
        fmt::format("no progress for {} s; at least {} bytes were not delivered", patience.count(), owed));
    ++upstream_->egress().ledger().counters().undelivered_flows;
    end(true, true);
  });
}

void Relay::end(bool reset_upstream, bool reset_guest) {
  if (std::exchange(ended_, true)) return;
  poll_.cancel();
  borrowed_.clear();
  upstream_->close(reset_upstream);
  guest_.on_ended(reset_guest);
}

}  // namespace pvisor::engine
