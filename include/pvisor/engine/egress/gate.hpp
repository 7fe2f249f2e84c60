#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <variant>

#include "pvisor/base/source.hpp"
#include "pvisor/engine/egress/parent_chooser.hpp"
#include "pvisor/engine/egress/permit.hpp"
#include "pvisor/engine/resolver/caching_resolver.hpp"
#include "pvisor/policy/judge.hpp"

namespace pvisor::engine {

/// Why there is no upstream: the verdict if that is a denial, and otherwise the error.
struct Refusal {
  policy::Verdict verdict;
  int error_number = 0;
  std::string error;
  std::string address_of;  ///< For an address: an allowed name that has it.
};

struct DialRequest {
  policy::Destination destination;
  /// A rule that counts for this request alone. Deny rules and policy files still bind it.
  std::optional<policy::Rule> grant;
  /// The address that the guest chose among the name's own, under `--dns real`.
  std::optional<IpAddress> pinned;
  bool for_gateway = false;
  /// The address that the guest dialled, where that stands for the destination.
  std::optional<IpAddress> alias;
  Source source = 0;
};

/// Decides what may leave. A name that it does not admit reaches no resolver.
class Gate {
 public:
  using Decision = std::variant<Permit, Refusal>;
  using LocalSubnets = std::function<const std::vector<Subnet>*()>;
  /// Puts a destination to a person. The reply says whether to let this one flow through; a lasting answer
  /// arrives first, as a new policy.
  enum class Answer { once, by_policy, none };
  using Asker = std::function<void(const std::string& target, Source, std::function<void(Answer)>)>;

  Gate(Reactor& reactor, const policy::Judge& judge, std::unique_ptr<Resolver> resolver, LocalSubnets local,
       const Limits& limits);

  void set_resolver(control::ResolverSettings settings) { cache_.configure(std::move(settings)); }
  void set_hosts_file(std::string content) { cache_.set_hosts_file(std::move(content)); }
  /// Before the first request.
  void set_parents(control::ParentProxies proxies) { parents_ = ParentChooser(std::move(proxies)); }
  void set_asker(Asker asker) { asker_ = std::move(asker); }

  bool would_ask(const policy::Verdict& verdict) const;
  bool can_ask() const { return bool(asker_); }
  void ask(const std::string& target, std::function<void(Answer)> reply) {
    asker_(target, 0, std::move(reply));
  }
  bool is_private(IpAddress address) const;

  // Each of these may call back at once.

  void authorize(const DialRequest& request, std::function<void(Decision)> done);

  /// After a live change: the same permit, a narrower one or a refusal.
  Decision reconsider(const Permit& permit) const;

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
  /// Calls back when the addresses of the hosts with request rules on the port are known.
  void learn_ruled_addresses(std::uint16_t port, Callback done);
  void note_ruled(const Lookup& lookup, std::uint16_t port);
  void conclude(const DialRequest& request, const Lookup& lookup, const Done& done);
  CachingResolver::Options options_for(const policy::Destination& destination,
                                       const policy::Verdict& verdict);

  const policy::Judge& judge_;
  ParentChooser parents_{{}};
  LocalSubnets local_;
  Asker asker_;
  std::set<std::pair<std::string, std::uint16_t>> ruled_addresses_;
  std::map<IpAddress, std::string> allowed_names_;
  std::unique_ptr<Resolver> resolver_;
  CachingResolver cache_;
};

}  // namespace pvisor::engine
