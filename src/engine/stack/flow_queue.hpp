#pragma once

#include "tcp_flow.hpp"

namespace pvisor::engine {

/// Flows that wait for the same thing. A flow leaves the queue when it is destroyed.
template <TcpFlow::Hook TcpFlow::*hook>
class FlowQueue {
 public:
  using Work = void (TcpFlow::*)();

  /// Does nothing if the flow is on a queue with this hook already.
  void add(TcpFlow& flow) {
    if (!(flow.*hook).is_linked()) list_.push_back(flow);
  }
  bool empty() const { return list_.empty(); }

  /// Takes each flow off the queue, to which `work` may add it again.
  void drain(Work work) {
    FlowQueue due;
    due.list_.swap(list_);
    due.drain_while([](const TcpFlow& /*any*/) { return true; }, work);
  }

  /// Likewise, from the front for as long as `is_due` holds.
  template <typename IsDue>
  void drain_while(IsDue is_due, Work work) {
    while (!list_.empty() && is_due(list_.front())) {
      TcpFlow& flow = list_.front();
      list_.pop_front();
      (flow.*work)();
    }
  }

 private:
  boost::intrusive::list<TcpFlow, boost::intrusive::member_hook<TcpFlow, TcpFlow::Hook, hook>,
                         boost::intrusive::constant_time_size<false>>
      list_;
};

/// One that is drained at intervals. While it is empty it has no timer.
template <TcpFlow::Hook TcpFlow::*hook>
class TimedFlowQueue {
 public:
  TimedFlowQueue(Reactor& reactor, Duration interval, typename FlowQueue<hook>::Work work)
      : interval_(interval), work_(work), timer_(reactor) {}

  void add(TcpFlow& flow) {
    queue_.add(flow);
    if (!timer_.running()) timer_.start(interval_, [this] { queue_.drain(work_); });
  }

 private:
  FlowQueue<hook> queue_;
  Duration interval_;
  typename FlowQueue<hook>::Work work_;
  Timer timer_;
};

}  // namespace pvisor::engine
