#pragma once

#include <unordered_map>

#include "flow_queue.hpp"
#include "pvisor/engine/link/link.hpp"
#include "pvisor/event/task_set.hpp"
#include "route_hash.hpp"

namespace pvisor::engine {

/// One link's TCP flows, and when each is next worked on. A flow that waits for nothing is on no queue.
class TcpFlows {
 public:
  using Transmit = std::function<void(const Segment&)>;

  TcpFlows(FlowContext& context, Dispatcher& dispatcher, const Link& link, std::uint16_t mtu,
           Transmit transmit);

  void input(const Segment& segment);
  /// Passes on what the turn's segments brought.
  void end_turn() { touched_.drain(&TcpFlow::advance); }
  void on_relief() { starved_.drain(&TcpFlow::advance); }
  /// Drops the SYNs that are held, and resets those to come.
  void workload_exited();
  void guest_vanished();

 private:
  friend class TcpFlow;

  void acknowledge_later(TcpFlow& flow);
  void send_delayed_acks();

  FlowContext& context_;
  Dispatcher& dispatcher_;
  const Link& link_;
  std::uint16_t mtu_;
  Transmit transmit_;
  bool opening_ = true;
  unsigned acks_delayed_ = 0;  // Since `send_delayed_acks`.

  FlowQueue<&TcpFlow::touched> touched_;
  FlowQueue<&TcpFlow::starved> starved_;
  FlowQueue<&TcpFlow::owing_ack> owing_ack_;
  Timer ack_delay_;
  TimedFlowQueue<&TcpFlow::ticking> ticking_;
  TimedFlowQueue<&TcpFlow::waiting> held_syns_;
  // A FIN may be a close or a half-close. After a close, the flow would wait for a silent upstream for ever.
  TimedFlowQueue<&TcpFlow::waiting> probe_soon_;
  TimedFlowQueue<&TcpFlow::waiting> probe_later_;

  std::unordered_map<Route, TcpFlow*, RouteHash> by_route_;
  TaskSet<TcpFlow> all_;  // A flow outlives its ports while its last bytes go upstream.
};

}  // namespace pvisor::engine
