#include "flow.hpp"

#include "flows.hpp"

namespace pvisor::engine {

Flow::Flow(Flows& flows, const Segment& syn, Callback leave)
    : flows_(flows), syn_(syn), leave_(std::move(leave)) {
  syn_.payload = {};  // With Fast Open, the guest sends it again after the handshake.
  dial_ = flows.egress_.dial(syn.route.destination, policy::Transport::tcp_tunnel,
                             [this](Opened opened) { on_opened(std::move(opened)); });
}

void Flow::on_opened(Opened opened) {
  const Pending done = std::move(dial_);
  if (!opened.upstream) {
    transmit(reset_for(syn_));
    return leave();
  }
  relay_.emplace(std::move(opened.upstream), static_cast<Relay::Guest&>(*this));
  tcp_.emplace(static_cast<Tcp::Owner&>(*this), syn_, flows_.mtu_, flows_.egress_.budget());
  flows_.tick_later(*this);
}

bool Flow::input(const Segment& segment) {
  const bool is_later = segment.opens() && segment.sequence != syn_.sequence;
  if (!tcp_) {
    if (is_later || segment.has(Segment::rst)) leave();
    return !is_later;  // A repeated SYN must not dial again.
  }
  if (is_later) {
    release_ports();
    tcp_->reset();
    relay_->guest_reset();
  } else {
    if (flows_.egress_.budget().exhausted()) tcp_->offer_window(relay_->backlog() + taken_in_turn_);
    tcp_->input(segment);
    if (tcp_->closed()) release_ports();
  }
  flows_.advance_later(*this);
  return !is_later;
}

void Flow::on_data(Bytes data) {
  taken_in_turn_ += data.size();
  may_delay_ack_ = std::exchange(guests_turn_, false);
  taken_unanswered_ = (may_delay_ack_ ? 0 : taken_unanswered_) + data.size();
  relay_->from_guest(data);
}

void Flow::on_fin() {
  relay_->guest_finished();
  flows_.probe_later(*this);
}

void Flow::transmit(const Segment& segment) {
  if (has_ports_) flows_.transmit_(segment);
}

void Flow::advance() {
  taken_in_turn_ = 0;
  relay_->advance();
}

std::size_t Flow::room() {
  if (!flows_.link_.congested()) return tcp_->room();
  flows_.advance_on_relief(*this);
  return 0;
}

void Flow::deliver(Block block, std::size_t size, bool last) {
  guests_turn_ = true;
  tcp_->offer_window(relay_->backlog());
  tcp_->write(std::move(block), size, last);
}

void Flow::on_advanced() {
  tcp_->offer_window(relay_->backlog());
  // In an exchange of requests and replies, the reply can carry the ACK. Well into an upload, the guest's
  // window is wide enough that few will do.
  const std::size_t owed = tcp_->unacknowledged_input();
  const bool in_bulk = taken_unanswered_ > Budget::largest_window && relay_->backlog() == 0;
  if (owed > 0 && owed < (in_bulk ? tcp_->offered_window() / 4 : (may_delay_ack_ ? 1024 : 0))) {
    flows_.acknowledge_later(*this);
  } else {
    owing_ack.unlink();
    tcp_->acknowledge();
  }
  if (tcp_->awaits_guest()) flows_.tick_later(*this);
  // A reset is sent only once. If the guest's was lost as it exited, this brings another.
  if (!flows_.opening_ && Clock::now() >= next_probe_) {
    if (std::exchange(next_probe_, Clock::now() + Tcp::tick_interval) != Instant()) tcp_->probe();
  }
}

void Flow::acknowledge() {
  // The guest may have been waiting for this, as one with a small send buffer does.
  may_delay_ack_ = false;
  taken_unanswered_ = 0;
  tcp_->acknowledge();
}

void Flow::tick() {
  if (!flows_.link_.congested()) tcp_->tick();
  if (tcp_->awaits_guest()) flows_.tick_later(*this);
}

void Flow::probe() {
  tcp_->probe();
  if (!tcp_->closed()) flows_.probe_later(*this);
}

void Flow::cancel_if_pending() {
  if (!tcp_) leave();
}

void Flow::guest_vanished() {
  if (!tcp_) return leave();
  release_ports();
  tcp_->reset();
  relay_->guest_vanished();
  advance();
}

void Flow::on_ended(bool reset) {
  if (reset) tcp_->reset();
  leave();
}

void Flow::release_ports() {
  if (std::exchange(has_ports_, false)) flows_.by_route_.erase(syn_.route);
}

void Flow::leave() {
  release_ports();
  dial_.reset();
  if (leave_) std::exchange(leave_, nullptr)();
}

}  // namespace pvisor::engine
