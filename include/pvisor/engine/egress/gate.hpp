#pragma once

#include <functional>
#include <memory>
#include <variant>

#include "pvisor/control/parent_proxy.hpp"
#include "pvisor/engine/resolver/caching_resolver.hpp"
#include "pvisor/policy/judge.hpp"

namespace pvisor::engine {

struct DialRequest;

/// Permission to dial. Only the gate makes one, and the connector takes nothing else.
class Permit {
 public:
  const policy::Destination& destination() const { return destination_; }
  /// The addresses that were checked, or those of the parent proxy.
  std::span<const Endpoint> endpoints() const { return endpoints_; }
  const control::ParentProxy* parent() const { return parent_; }
  const policy::Verdict& verdict() const { return verdict_; }
  bool for_gateway() const { return for_gateway_; }

 private:
  friend class Gate;
  Permit(const DialRequest& request, policy::Verdict verdict, std::span<const IpAddress> addresses,
         const control::ParentProxy* parent);

  policy::Destination destination_;
  policy::Verdict verdict_;
  std::vector<Endpoint> endpoints_;
  const control::ParentProxy* parent_;
  bool for_gateway_;
};

/// Why there is no upstream: the verdict if that is a denial, and otherwise the error.
struct Refusal {
  policy::Verdict verdict;
  int error_number = 0;
  std::string error;
};

struct DialRequest {
  policy::Destination destination;
  /// A rule that counts for this request alone. Deny rules and policy files still bind it.
  std::optional<policy::Rule> grant;
  /// The address that the guest chose among the name's own, under `--dns real`.
  std::optional<IpAddress> pinned;
  bool for_gateway = false;
};

/// Decides what may leave. A name that it does not admit reaches no resolver.
class Gate {
 public:
  using Decision = std::variant<Permit, Refusal>;
  using OwnAddressSource = std::function<const std::vector<Subnet>*()>;
  /// Puts a destination to a person. The reply says whether to let this one flow through; a lasting answer
  /// arrives first, as a new policy.
  using Asker = std::function<void(const policy::Destination&, std::function<void(bool once)>)>;

  Gate(Reactor& reactor, std::unique_ptr<Resolver> resolver, OwnAddressSource own, const Limits& limits);

  void set_policy(policy::Policy policy) { judge_ = std::make_unique<policy::Judge>(std::move(policy)); }
  void set_resolver(control::ResolverSettings settings) { cache_.configure(std::move(settings)); }
  /// Before the first request.
  void set_parents(control::ParentProxies proxies) { parents_ = control::ParentChooser(std::move(proxies)); }
  void set_asker(Asker asker) { asker_ = std::move(asker); }

  const policy::Judge& judge() const { return *judge_; }
  bool would_ask(const policy::Verdict& verdict) const;
  bool is_private(IpAddress address) const;

  // Each of these may call back at once.

  void authorize(const DialRequest& request, std::function<void(Decision)> done);

  struct NameDecision {
    policy::Verdict verdict;
    /// For an allowed name. One that only a parent proxy can resolve is `found`, with no addresses.
    Lookup lookup;
  };
  void look_up(const policy::Host& name, std::function<void(const NameDecision&)> done);
  /// Other record types. The answer is NXDOMAIN if the verdict is a denial.
  void query(const policy::Host& name, DnsType type,
             std::function<void(const policy::Verdict&, const Resolver::Result&)> done);

 private:
  using Done = std::function<void(Decision)>;

  void proceed(const DialRequest& request, Done done);
  void conclude(const DialRequest& request, const Lookup& lookup, const Done& done);
  CachingResolver::Options options_for(const policy::Destination& destination,
                                       const policy::Verdict& verdict);
  /// Calls `use` with the policy as it applies to `request`.
  template <typename Use>
  auto with_judge(const DialRequest& request, Use use) const;

  std::unique_ptr<policy::Judge> judge_;
  control::ParentChooser parents_{{}};
  OwnAddressSource own_;
  Asker asker_;
  std::unique_ptr<Resolver> resolver_;
  CachingResolver cache_;
};

}  // namespace pvisor::engine
