#include "flows.hpp"

namespace pvisor::stack {

using namespace std::chrono_literals;

Flows::Flows(egress::Egress& egress, const Link& link, std::uint16_t mtu, Transmit transmit)
    : egress_(egress),
      link_(link),
      mtu_(mtu),
      transmit_(std::move(transmit)),
      tick_(egress.reactor()),
      ack_delay_(egress.reactor()),
      probe_(egress.reactor()),
      all_(egress.reactor()) {}

void Flows::input(const wire::Segment& segment) {
  const auto known = by_route_.find(segment.route);
  if (known != by_route_.end() && known->second->input(segment)) return;
  if (segment.opens() && opening_) {
    by_route_[segment.route] = &all_.add(*this, segment);
  } else if (!segment.has(wire::Segment::rst)) {
    transmit_(wire::reset_for(segment));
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

/// Far below the 40 ms of Linux's own delay, for the sake of a guest that uses Nagle's algorithm.
void Flows::acknowledge_later(Flow& flow) {
  owing_ack_.add(flow);
  if (!ack_delay_.running()) ack_delay_.start(2ms, [this] { owing_ack_.drain(&Flow::acknowledge); });
}

/// Linux forgets a closed socket after a minute and tells nobody. Its flow would wait for the upstream for
/// ever.
void Flows::probe_later(Flow& flow) {
  half_closed_.add(flow);
  if (!probe_.running()) probe_.start(30s, [this] { half_closed_.drain(&Flow::probe); });
}

}  // namespace pvisor::stack
