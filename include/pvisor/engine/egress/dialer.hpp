#pragma once

#include "pvisor/engine/egress/connector.hpp"
#include "pvisor/engine/egress/gate.hpp"
#include "pvisor/engine/flow/upstream.hpp"

namespace pvisor::engine {

/// An upstream, or why there is none.
struct Dialled {
  std::unique_ptr<Upstream> upstream;
  Refusal refusal;
};

/// A run's only way out: takes a request through the gate and the connector, and records the decision. Every
/// way in uses it, so a rule, a limit and a counter mean the same under every driver.
class Dialer {
 public:
  using Done = std::function<void(Dialled)>;

  Dialer(FlowContext& context, Gate& gate, std::unique_ptr<Connector> connector)
      : context_(context), gate_(gate), connector_(std::move(connector)) {}

  /// Calls back once, later.
  Pending dial(DialRequest request, Done done);

 private:
  FlowContext& context_;
  Gate& gate_;
  std::unique_ptr<Connector> connector_;
};

}  // namespace pvisor::engine
