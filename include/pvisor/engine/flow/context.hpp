#pragma once

#include "pvisor/engine/flow/bandwidth.hpp"
#include "pvisor/engine/flow/flow_table.hpp"
#include "pvisor/policy/judge.hpp"
#include "pvisor/record/ledger.hpp"
#include "pvisor/stream/budget.hpp"
#include "pvisor/stream/stream.hpp"

namespace pvisor::engine {

struct UpstreamStream;

/// What all of a run's flows share. Nothing here can look a name up, dial, or change the policy.
struct FlowContext {
  Reactor& reactor;
  record::Ledger& ledger;
  const policy::Judge& judge;
  const Limits limits;
  Budget budget{limits.buffer_bytes};
  FlowTable flows{reactor, limits};
  BandwidthLimits bandwidth{judge.policy()};
  /// Serves a flow whose requests must be read. It is set if the policy has any.
  std::function<Pending(Stream& client, UpstreamStream server, Callback done)> terminate;
};

}  // namespace pvisor::engine
