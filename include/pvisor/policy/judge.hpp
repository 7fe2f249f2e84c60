#pragma once

#include <optional>
#include <span>
#include <vector>

#include "pvisor/base/reason.hpp"
#include "pvisor/policy/rule.hpp"
#include "pvisor/policy/rule_index.hpp"

namespace pvisor::policy {

struct Verdict {
  /// Nothing if allowed.
  std::optional<Reason> denial;
  /// The rule or mode behind it, and so the layer that decided. Empty if the run's own policy is silent.
  std::string rule;
  /// Denied by a policy file, which no flag or answer can overrule.
  bool by_layer = false;
  /// Allowed by a rule that matches the host itself, and not by the mode.
  bool by_rule = false;

  bool allowed() const { return !denial; }
};

struct Screening {
  Verdict verdict;
  /// Those that may be dialled, in the order given.
  std::vector<IpAddress> addresses;
};

/// Applies a policy. It does no I/O, so `pvisor policy check` runs the very code that enforces.
class Judge {
 public:
  explicit Judge(Policy policy);
  Judge(const Judge&) = delete;

  const Policy& policy() const { return policy_; }

  /// Step 1, before any lookup.
  Verdict admit(const Destination& destination) const;
  /// Step 2, for a destination that passed step 1: which of its addresses may be dialled. `own` are those of
  /// the host's interfaces.
  Screening screen(const Destination& destination, std::span<const IpAddress> addresses,
                   std::span<const Subnet> local) const;
  /// Both steps.
  Screening decide(const Destination& destination, std::span<const IpAddress> addresses,
                   std::span<const Subnet> local) const;
  /// Whether any port of a name passes step 1, so that it may be looked up.
  Verdict admit_lookup(const Host& name) const;
  /// The verdict of a deny rule, in any layer, that covers this.
  std::optional<Verdict> explicit_denial(const Destination& destination) const;
  bool denies_any_port(const Host& host) const;
  /// The host's loopback on this port, if a rule names it as localhost or by address. No mode is enough: the
  /// guest has a loopback of its own, and only a rule says that it means the other one.
  std::optional<Destination> host_loopback(std::uint16_t port, Transport transport) const;

 private:
  struct IndexedLayer {
    explicit IndexedLayer(const Layer& source) : layer(source), allow(source.allow), deny(source.deny) {}

    const Rule* deny_rule(const Destination& destination) const;
    Verdict admit(const Destination& destination) const;
    bool admits_private(const Destination& destination, IpAddress address) const;
    Verdict refuse(Reason reason, const Rule* rule = nullptr) const;

    const Layer& layer;
    RuleIndex allow;
    RuleIndex deny;
  };

  std::optional<Verdict> objection(const Destination& destination, IpAddress address,
                                   std::span<const Subnet> local) const;

  Policy policy_;
  std::vector<IndexedLayer> layers_;  // The run's own first.
};

}  // namespace pvisor::policy
