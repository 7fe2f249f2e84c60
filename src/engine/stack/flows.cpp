#include "flows.hpp"

namespace pvisor::engine {

using namespace std::chrono_literals;

constexpr auto shortest_ack_delay = 2ms;

Flows::Flows(Egress& egress, const Link& link, std::uint16_t mtu, Transmit transmit)
    : egress_(egress),
      link_(link),
      mtu_(mtu),
      transmit_(std::move(transmit)),
      tick_(egress.reactor()),
      ack_delay_(egress.reactor()),
      probe_(egress.reactor()),
      all_(egress.reactor()) {}

void Flows::input(const Segment& segment) {
  const auto known = by_route_.find(segment.route);
  if (known != by_route_.end() && known->second->input(segment)) return;
  if (segment.opens() && opening_) {
    by_route_[segment.route] = &all_.add(*this, segment);
  } else if (!segment.has(Segment::rst)) {
    transmit_(reset_for(segment));
  }
}

void Flows::end_turn() { touched_.drain(&Flow::advance); }

void Flows::on_relief() { starved_.drain(&Flow::advance); }

void Flows::stop_opening() {
  opening_ = false;
  all_.for_each([](Flow& flow) { flow.cancel_if_pending(); });
}

void Flows::guest_vanished() {
  all_.for_each([](Flow& flow) { flow.guest_vanished(); });
}

void Flows::tick_later(Flow& flow) {
  ticking_.add(flow);
  if (!tick_.running()) tick_.start(Tcp::tick_interval, [this] { ticking_.drain(&Flow::tick); });
}

void Flows::acknowledge_later(Flow& flow) {
  if (flow.owing_ack.is_linked()) return;
  owing_ack_.add(flow);
  flow.owing_since = Clock::now();
  ++acks_delayed_;
  if (!ack_delay_.running()) ack_delay_.start(shortest_ack_delay, [this] { send_delayed_acks(); });
}

/// A guest that uses Nagle's algorithm waits for these, so on a quiet link the delay is short. The busier the
/// link, the longer a reply takes to come and carry the ACK, so there it grows to Linux's own 40 ms.
void Flows::send_delayed_acks() {
  const Instant due = Clock::now() - std::min(std::exchange(acks_delayed_, 0), 40U) * 1ms;
  owing_ack_.drain_while([&](const Flow& flow) { return flow.owing_since <= due; }, &Flow::acknowledge);
  if (!owing_ack_.empty()) ack_delay_.start(shortest_ack_delay, [this] { send_delayed_acks(); });
}

/// Linux forgets a closed socket after a minute and tells nobody. Its flow would wait for the upstream for
/// ever.
void Flows::probe_later(Flow& flow) {
  half_closed_.add(flow);
  if (!probe_.running()) probe_.start(30s, [this] { half_closed_.drain(&Flow::probe); });
}

}  // namespace pvisor::engine
