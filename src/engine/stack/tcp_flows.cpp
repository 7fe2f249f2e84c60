#include "tcp_flows.hpp"

namespace pvisor::engine {

using namespace std::chrono_literals;

constexpr auto shortest_ack_delay = 2ms;

TcpFlows::TcpFlows(FlowContext& context, Dispatcher& dispatcher, const Link& link, std::uint16_t mtu,
                   Transmit transmit)
    : context_(context),
      dispatcher_(dispatcher),
      link_(link),
      mtu_(mtu),
      transmit_(std::move(transmit)),
      ack_delay_(context.reactor),
      ticking_(context.reactor, Tcp::tick_interval, &TcpFlow::tick),
      held_syns_(context.reactor, 500ms, &TcpFlow::expire_syn),
      probe_soon_(context.reactor, 200ms, &TcpFlow::probe),
      probe_later_(context.reactor, 5s, &TcpFlow::probe),
      all_(context.reactor) {}

void TcpFlows::input(const Segment& segment) {
  const auto known = by_route_.find(segment.route);
  if (known != by_route_.end() && known->second->take(segment)) return;
  if (segment.opens() && opening_) {
    by_route_[segment.route] = &all_.add(*this, segment);
  } else if (!segment.has(Segment::rst)) {
    transmit_(reset_for(segment));
  }
}

void TcpFlows::workload_exited() {
  opening_ = false;
  all_.for_each([](TcpFlow& flow) { flow.workload_exited(); });
}

void TcpFlows::guest_vanished() {
  all_.for_each([](TcpFlow& flow) { flow.guest_vanished(); });
}

void TcpFlows::acknowledge_later(TcpFlow& flow) {
  if (flow.owing_ack.is_linked()) return;
  owing_ack_.add(flow);
  flow.owing_since = Clock::now();
  ++acks_delayed_;
  if (!ack_delay_.running()) ack_delay_.start(shortest_ack_delay, [this] { send_delayed_acks(); });
}

/// A guest that uses Nagle's algorithm waits for these, so on a quiet link the delay is short. The busier the
/// link, the longer a reply takes to come and carry the ACK, so there it grows to Linux's own 40 ms.
void TcpFlows::send_delayed_acks() {
  const Instant due = Clock::now() - std::min(std::exchange(acks_delayed_, 0), 40U) * 1ms;
  owing_ack_.drain_while([&](const TcpFlow& flow) { return flow.owing_since <= due; }, &TcpFlow::acknowledge);
  if (!owing_ack_.empty()) ack_delay_.start(shortest_ack_delay, [this] { send_delayed_acks(); });
}

}  // namespace pvisor::engine
