#pragma once

#include "pvisor/engine/dispatch/socket_clients.hpp"

namespace pvisor::engine {

/// What the engine needs of the host, which tests replace.
struct HostNetwork {
  std::unique_ptr<Resolver> resolver;
  std::unique_ptr<Connector> connector;
  Gate::LocalSubnets local_subnets;
};

/// The parts that every driver builds on, wired together. Only their owner sees them all. It must outlive the
/// drivers.
struct Core {
  Core(Reactor& reactor, record::Ledger& ledger, HostNetwork host, const Limits& limits,
       policy::Policy policy, control::DnsAnswers answers = control::DnsAnswers::synthetic)
      : judge(std::move(policy)),
        context{reactor, ledger, judge, limits},
        gate(reactor, judge, std::move(host.resolver), std::move(host.local_subnets), limits),
        dialer(context, gate, std::move(host.connector)),
        nameserver(reactor, gate, judge, ledger, limits, answers),
        dispatcher(context, dialer, nameserver) {}

  /// Also cuts the open flows that a deny rule now covers.
  void change_policy(policy::Policy policy) {
    judge.replace(std::move(policy));
    context.flows.policy_changed();
  }

  policy::Judge judge;
  FlowContext context;
  Gate gate;
  Dialer dialer;
  Nameserver nameserver;
  Dispatcher dispatcher;
};

}  // namespace pvisor::engine
