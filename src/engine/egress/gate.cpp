#include "pvisor/engine/egress/gate.hpp"

#include <cerrno>

#include <fmt/core.h>

namespace pvisor::engine {

using policy::Destination;
using policy::Host;
using policy::Verdict;

Permit::Permit(const DialRequest& request, Verdict verdict, std::span<const IpAddress> addresses,
               const control::ParentProxy* parent)
    : destination_(request.destination),
      verdict_(std::move(verdict)),
      parent_(parent),
      for_gateway_(request.for_gateway) {
  for (const IpAddress address : addresses) {
    endpoints_.push_back({address, parent != nullptr ? parent->port : destination_.port});
  }
}

Gate::Gate(Reactor& reactor, std::unique_ptr<Resolver> resolver, OwnAddressSource own, const Limits& limits)
    : own_(std::move(own)), resolver_(std::move(resolver)), cache_(reactor, *resolver_, limits) {
  set_policy({});
}

template <typename Use>
auto Gate::with_judge(const DialRequest& request, Use use) const {
  if (!request.grant) return use(*judge_);
  policy::Policy widened = judge_->policy();
  widened.run.allow.push_back(*request.grant);
  return use(policy::Judge(std::move(widened)));
}

bool Gate::would_ask(const Verdict& verdict) const {
  const bool unlisted = verdict.denial == Reason::not_in_allowlist ||
                        verdict.denial == Reason::port_not_allowed ||
                        verdict.denial == Reason::transport_not_allowed;
  return asker_ && unlisted && !verdict.by_layer;
}

bool Gate::is_private(IpAddress address) const {
  const auto* own = own_();
  return policy::classify(address, own != nullptr ? std::span(*own) : std::span<const Subnet>()) ==
         policy::AddressClass::private_;
}

CachingResolver::Options Gate::options_for(const Destination& destination, const Verdict& verdict) {
  // Without the first, "db" would reach "db.corp.example" past a rule that denies it.
  return {.may_ask = [this](const Host& name) { return !judge_->denies_any_port(name); },
          .keep_failure = verdict.by_rule && parents_.choose(destination) != nullptr};
}

void Gate::authorize(const DialRequest& request, Done done) {
  if (!asker_ || request.grant || !would_ask(judge_->admit(request.destination))) {
    return proceed(request, std::move(done));
  }
  asker_(request.destination, [this, answered = request, done = std::move(done)](bool once) mutable {
    if (once) answered.grant = policy::Rule::from_target(answered.destination.to_string(), "allowed once");
    if (once) answered.grant->transports = {answered.destination.transport};
    proceed(answered, std::move(done));
  });
}

void Gate::proceed(const DialRequest& request, Done done) {
  Verdict verdict =
      with_judge(request, [&](const policy::Judge& judge) { return judge.admit(request.destination); });
  if (!verdict.allowed()) return done(Refusal{std::move(verdict)});
  cache_.look_up(
      request.pinned ? Host(*request.pinned) : request.destination.host,
      options_for(request.destination, verdict),
      [this, request, done = std::move(done)](const Lookup& lookup) { conclude(request, lookup, done); });
}

void Gate::conclude(const DialRequest& request, const Lookup& lookup, const Done& done) {
  const Destination& destination = request.destination;
  const std::vector<Subnet>* own = own_();
  if (own == nullptr) return done(Refusal{{}, EMFILE, "the host's own addresses could not be listed"});
  if (lookup.status == Lookup::Status::over_limit) return done(Refusal{{Reason::dns_limit}});

  // Both steps run here, on one policy, since it may have changed during the lookup.
  policy::Screening screened = with_judge(
      request, [&](const policy::Judge& judge) { return judge.decide(destination, lookup.addresses, *own); });
  if (!screened.verdict.allowed()) {
    const bool looked_up = destination.host.name() != nullptr && !lookup.addresses.empty();
    return done(Refusal{std::move(screened.verdict), 0,
                        looked_up ? "it resolves to " + lookup.addresses[0].to_string() : ""});
  }

  const control::ParentProxy* parent = parents_.choose(destination);
  const bool resolved = !screened.addresses.empty();
  if (resolved && screened.addresses[0].is_loopback()) parent = nullptr;
  if (!resolved && (parent == nullptr || !screened.verdict.by_rule)) {
    return done(Refusal{std::move(screened.verdict), EHOSTUNREACH, lookup.error});
  }
  if (parent == nullptr)
    return done(Permit(request, std::move(screened.verdict), screened.addresses, nullptr));

  // The parent is the user's own choice, so its address is not the policy's to judge.
  cache_.look_up(*Host::parse(parent->host), {}, [=, verdict = screened.verdict](const Lookup& found) {
    if (found.status == Lookup::Status::found) return done(Permit(request, verdict, found.addresses, parent));
    done(Refusal{verdict, EHOSTUNREACH, fmt::format("the parent proxy {}: {}", parent->host, found.error)});
  });
}

void Gate::look_up(const Host& name, std::function<void(const NameDecision&)> done) {
  Verdict verdict = judge_->admit_lookup(name);
  if (!verdict.allowed()) return done({std::move(verdict)});
  const CachingResolver::Options options = options_for({name, 443}, verdict);
  cache_.look_up(name, options,
                 [verdict, by_parent = options.keep_failure, done = std::move(done)](Lookup lookup) {
                   if (lookup.status == Lookup::Status::over_limit) return done({{Reason::dns_limit}});
                   if (by_parent) lookup.status = Lookup::Status::found;
                   done({verdict, std::move(lookup)});
                 });
}

void Gate::query(const Host& name, DnsType type,
                 std::function<void(const Verdict&, const Resolver::Result&)> done) {
  Verdict verdict = judge_->admit_lookup(name);
  if (!verdict.allowed()) return done(verdict, {{DnsCode::no_such_name}});
  resolver_->query(*name.name(), type, [verdict, done = std::move(done)](const Resolver::Result& result) {
    done(verdict, result);
  });
}

}  // namespace pvisor::engine
