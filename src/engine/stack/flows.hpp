#pragma once

#include <unordered_map>

#include "flow.hpp"
#include "pvisor/engine/stack/link.hpp"
#include "pvisor/event/task_set.hpp"
#include "route_hash.hpp"

namespace pvisor::engine {

/// One link's TCP flows, and when each is next worked on. A flow that waits for nothing is on no list, and
/// an empty list has no timer.
class Flows {
 public:
  using Transmit = std::function<void(const Segment&)>;

  Flows(Egress& egress, const Link& link, std::uint16_t mtu, Transmit transmit);

  void input(const Segment& segment);
  /// Passes on what the turn's segments brought.
  void end_turn();
  void on_relief();
  /// Drops the SYNs that are waiting, and resets those to come.
  void stop_opening();
  void guest_vanished();

 private:
  friend class Flow;

  template <Flow::Hook Flow::*hook>
  class Queue {
   public:
    void add(Flow& flow) {
      if (!(flow.*hook).is_linked()) list_.push_back(flow);
    }
    /// Takes each flow off the queue, to which `work` may add it again.
    void drain(void (Flow::*work)()) {
      List due;
      due.swap(list_);
      while (!due.empty()) {
        Flow& flow = due.front();
        due.pop_front();
        (flow.*work)();
      }
    }

    /// Likewise, from the front for as long as `is_due` holds.
    template <typename IsDue>
    void drain_while(IsDue is_due, void (Flow::*work)()) {
      while (!list_.empty() && is_due(list_.front())) {
        Flow& flow = list_.front();
        list_.pop_front();
        (flow.*work)();
      }
    }
    bool empty() const { return list_.empty(); }

   private:
    using List = boost::intrusive::list<Flow, boost::intrusive::member_hook<Flow, Flow::Hook, hook>,
                                        boost::intrusive::constant_time_size<false>>;
    List list_;
  };

  void advance_later(Flow& flow) { touched_.add(flow); }
  void advance_on_relief(Flow& flow) { starved_.add(flow); }
  void tick_later(Flow& flow);
  void acknowledge_later(Flow& flow);
  void send_delayed_acks();
  void probe_later(Flow& flow);

  Egress& egress_;
  const Link& link_;
  std::uint16_t mtu_;
  Transmit transmit_;
  bool opening_ = true;
  unsigned acks_delayed_ = 0;  // Since `send_delayed_acks`.
  Queue<&Flow::touched> touched_;
  Queue<&Flow::starved> starved_;
  Queue<&Flow::ticking> ticking_;
  Queue<&Flow::owing_ack> owing_ack_;
  Queue<&Flow::half_closed> half_closed_;
  Timer tick_;
  Timer ack_delay_;
  Timer probe_;
  std::unordered_map<Route, Flow*, RouteHash> by_route_;
  TaskSet<Flow> all_;  // A flow outlives its ports while its last bytes go upstream.
};

}  // namespace pvisor::engine
