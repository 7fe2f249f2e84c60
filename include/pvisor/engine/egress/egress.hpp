#pragma once

#include <list>
#include <map>
#include <unordered_set>

#include "pvisor/engine/dns/nameserver.hpp"
#include "pvisor/engine/flow/upstream.hpp"
#include "pvisor/event/task_set.hpp"
#include "pvisor/stream/budget.hpp"

namespace pvisor::engine {

/// An upstream, or why there is none.
struct Opened {
  std::unique_ptr<Upstream> upstream;
  Refusal refusal;
};
using OnOpened = std::function<void(Opened)>;

/// One run's only way out. Every way in asks it for an upstream, so a rule, a limit and a counter mean the
/// same under every driver. It must outlive all that it hands out.
class Egress {
 public:
  /// The outside world, which tests replace.
  struct Outside {
    std::unique_ptr<Resolver> resolver;
    std::unique_ptr<Connector> connector;
    Gate::OwnAddressSource own_addresses;
  };

  Egress(Reactor& reactor, record::Ledger& ledger, Outside outside, const Limits& limits,
         policy::Policy policy, control::DnsAnswers answers = control::DnsAnswers::synthetic);
  Egress(const Egress&) = delete;

  Reactor& reactor() { return reactor_; }
  record::Ledger& ledger() { return ledger_; }
  const Limits& limits() const { return limits_; }
  Budget& budget() { return budget_; }
  Gate& gate() { return gate_; }
  Nameserver& nameserver() { return nameserver_; }

  // Both call back once, later, and record the decision.

  Pending dial(DialRequest request, OnOpened done);
  /// For an address as the guest knows it: synthetic, literal, or one of pvisor's own services.
  Pending dial(const Endpoint& endpoint, policy::Transport transport, OnOpened done);

  /// Offers a service on a TCP port of the router. It gets one end of a stream for each flow.
  void serve(std::uint16_t port, std::function<void(Fd)> service) { services_[port] = std::move(service); }
  void serve_dns(Fd stream);
  /// Whether one of our services, with `open` clients, may take another. A refusal is counted.
  bool admits_client(std::size_t open);

  /// Also cuts the open flows that a deny rule now covers. Bandwidth limits stay as they were.
  void change_policy(policy::Policy policy);

  /// The workload has exited. Calls back when what it sent has been delivered or given up on.
  void finish(Callback done);
  /// Resets every upstream, so that none takes the end of the run for the end of its data.
  void cut_all();
  bool finishing() const { return finishing_; }
  std::size_t flows() const { return flows_; }

 private:
  friend class Slot;
  friend class Upstream;
  class Dial;
  class ServiceDial;

  struct SharedLimit {
    policy::Limit limit;
    Pacer sending{limit.bytes_per_second};
    Pacer receiving{limit.bytes_per_second};
  };

  DialRequest interpret(const Endpoint& endpoint, policy::Transport transport);
  void check_finished();

  Reactor& reactor_;
  record::Ledger& ledger_;
  Limits limits_;
  Budget budget_;
  std::unique_ptr<Connector> connector_;
  Gate gate_;
  Nameserver nameserver_;
  std::list<SharedLimit> limits_in_force_;
  std::map<std::uint16_t, std::function<void(Fd)>> services_;
  TaskSet<Operation> dns_streams_;
  std::size_t flows_ = 0;
  std::unordered_set<Upstream*> upstreams_;
  std::unordered_set<Dial*> dials_;
  bool finishing_ = false;
  Callback on_finished_;
  Timer dial_deadline_;
  Lifetime lifetime_;
};

}  // namespace pvisor::engine
