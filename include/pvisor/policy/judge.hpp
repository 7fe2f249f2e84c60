#pragma once

#include <optional>
#include <set>
#include <span>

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
  /// Decided by a rule that matches the host itself: not by the mode, nor for want of a rule.
  bool by_rule = false;
  /// Of a request: it is allowed only if its body is GraphQL with no mutation.
  bool needs_graphql_queries = false;

  bool allowed() const { return !denial; }
};

struct Screening {
  Verdict verdict;
  /// Those that may be dialled, in the order given.
  std::vector<IpAddress> addresses;
};

/// What the policy must know of a flow that it has allowed, to judge the names inside it and to judge it
/// again.
struct AllowedFlow {
  /// `screening` is what `Judge::decide` gave for the destination.
  static AllowedFlow of(const Destination& destination, const Screening& screening,
                        std::optional<IpAddress> alias = std::nullopt) {
    return {destination, screening.addresses,
            destination.host.address() != nullptr && screening.verdict.by_rule, alias};
  }

  Destination destination;
  /// Where it may lead: the address that was dialled, or all that passed if a parent proxy chooses.
  std::vector<IpAddress> addresses;
  /// An address rule admitted it. That admits every name at the address, unless a deny rule covers the name.
  bool by_address_rule = false;
  /// The address by which the guest knows the destination, if that is not its own.
  std::optional<IpAddress> alias;

  /// The other names that it has carried.
  std::vector<Destination> names;
  /// It has carried more than `names` holds, or something that could not be read.
  bool has_unknown_names = false;
  /// Its address is also that of a host with request rules, so it must say which host it is for.
  bool must_name_host = false;
};

/// Applies a policy, and is the source of every verdict. It does no I/O, so `pvisor policy check` runs the
/// very code that enforces.
///
/// A `grant` is an allow rule that counts for one request. Deny rules and policy files still bind it.
class Judge {
 public:
  explicit Judge(Policy policy) { replace(std::move(policy)); }
  Judge(const Judge&) = delete;

  const Policy& policy() const { return policy_; }
  void replace(Policy policy);

  /// Step 1, before any lookup.
  Verdict admit(const Destination& destination, const Rule* grant = nullptr) const;
  /// That, and step 2: which of its addresses may be dialled. `local` is as for `classify`.
  Screening decide(const Destination& destination, std::span<const IpAddress> addresses,
                   std::span<const Subnet> local, const Rule* grant = nullptr) const;

  /// Whether any port of a name passes step 1, so that it may be looked up.
  Verdict admit_lookup(const Host& name) const;
  /// Whether a name made from the search list may be looked up. Otherwise "db" would reach "db.corp.example"
  /// past a rule that denies it.
  bool admits_search_name(const Host& name) const;

  /// Judges a host that the client names inside a flow, and notes it there. `host` is nothing where it could
  /// not be read. `tunnel_port` is set where the client asks a proxy for a tunnel.
  Verdict admit_name_in_flow(AllowedFlow& flow, const std::optional<Host>& host,
                             std::optional<std::uint16_t> tunnel_port = std::nullopt) const;
  /// An absolute URL is served by the server itself or, if that is a proxy, at the URL's port. This is the
  /// port at which to judge it as a tunnel, if any.
  std::optional<std::uint16_t> port_behind_proxy(const AllowedFlow& flow, const Host& host,
                                                 std::uint16_t url_port) const;
  /// Whether pvisor reads the requests in a flow to it, and ends its TLS to do so.
  bool terminates(const Destination& destination) const;
  bool has_request_rules(const Destination& destination) const;
  /// `is_granted` stands for an allow rule of the run's own.
  Verdict admit_request(const Request& request, bool is_granted = false) const;
  /// The names that request rules give for this port, without the wildcards.
  std::vector<Host> names_with_request_rules(std::uint16_t port) const;
  /// For a flow that is not terminated, and leads to an address of a host with request rules on that port.
  static Verdict admit_at_ruled_address(AllowedFlow& flow);

  /// After a live change, which can only have added rules: whether a flow may go on, and at which addresses.
  Screening reconsider(const AllowedFlow& flow) const;

  /// The host's loopback on this port, if a rule names it as localhost or by address. No mode is enough: the
  /// guest has a loopback of its own, and only a rule says that it means the other one.
  std::optional<Destination> host_loopback(std::uint16_t port, Transport transport,
                                           std::span<const Host> aliases = {}) const;
  /// The TCP ports for which that holds. Port 0 stands for all.
  std::set<std::uint16_t> host_loopback_ports(Transport transport, std::span<const Host> aliases) const;

 private:
  struct IndexedLayer {
    explicit IndexedLayer(const Layer& source) : layer(source), allow(source.allow), deny(source.deny) {}

    const Rule* deny_rule(const Destination& destination) const;
    Verdict admit(const Destination& destination) const;
    static std::vector<const Rule*> request_rules(const RuleIndex& index, const Destination& destination);
    bool admits_private(const Destination& destination, IpAddress address) const;
    Verdict refuse(Reason reason, const Rule* rule = nullptr) const;

    const Layer& layer;
    RuleIndex allow;
    RuleIndex deny;
  };

  /// The verdict of a deny rule, in any layer, that covers this.
  std::optional<Verdict> explicit_denial(const Destination& destination) const;
  /// Likewise, of one that could cover a name inside a flow to this destination.
  std::optional<Verdict> denial_of_any_name(const Destination& destination) const;
  /// Of a flow that would go around a request rule.
  std::optional<Verdict> denial_of_bypass(const Destination& destination) const;
  std::optional<Verdict> objection(const Destination& destination, IpAddress address,
                                   std::span<const Subnet> local, const Rule* grant) const;

  Policy policy_;
  std::vector<IndexedLayer> layers_;  // The run's own first.
  std::optional<RuleIndex> terminated_;
  std::vector<const Rule*> request_rules_;
};

}  // namespace pvisor::policy
