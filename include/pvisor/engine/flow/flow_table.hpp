#pragma once

#include <boost/intrusive/list.hpp>

#include "pvisor/base/limits.hpp"
#include "pvisor/event/reactor.hpp"

namespace pvisor::engine {

/// Counts a run's open flows against their limits, and tells them of what concerns them all.
class FlowTable {
 public:
  /// Is told for as long as it lives.
  class Member
      : public boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
   public:
    explicit Member(FlowTable& table) { table.members_.push_back(*this); }
    Member(const Member&) = delete;

    virtual void on_policy_change() {}
    virtual void on_workload_exit() {}

   protected:
    ~Member() = default;
  };

 private:
  struct Release {
    FlowTable* table;
    void operator()(std::size_t* count) const;
  };

 public:
  /// One of a limited number. It is empty if there was none left.
  using Slot = std::unique_ptr<std::size_t, Release>;

  FlowTable(Reactor& reactor, const Limits& limits) : reactor_(reactor), most_flows_(limits.flows) {}

  /// Held from the request for an upstream until that closes.
  Slot take_flow() { return take(flows_, most_flows_); }
  /// For a client of one of our own services. There are twice as many, so that a client past the limit on
  /// flows is still served, and told why.
  Slot take_client() { return take(clients_, 2 * most_flows_); }
  std::size_t flows() const { return flows_; }

  void policy_changed() { tell(&Member::on_policy_change); }
  /// The workload has exited. Calls back when no slot is held: what it sent has been delivered or given up
  /// on.
  void finish(Callback done);
  bool finishing() const { return finishing_; }

 private:
  using Members = boost::intrusive::list<Member, boost::intrusive::constant_time_size<false>>;

  Slot take(std::size_t& count, std::size_t most);
  void tell(void (Member::*news)());
  void check_finished();

  Reactor& reactor_;
  std::size_t most_flows_;
  std::size_t flows_ = 0;
  std::size_t clients_ = 0;
  Members members_;
  bool finishing_ = false;
  Callback on_finished_;
  Lifetime lifetime_;
};

}  // namespace pvisor::engine
