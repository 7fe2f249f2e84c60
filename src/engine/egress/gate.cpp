#include "pvisor/engine/egress/gate.hpp"

#include <cerrno>

#include <fmt/format.h>

namespace pvisor::engine {

using policy::Destination;
using policy::Host;
using policy::Verdict;

namespace {

const policy::Rule* grant_of(const DialRequest& request) { return request.grant ? &*request.grant : nullptr; }

}  // namespace

Permit::Permit(policy::AllowedFlow flow, Verdict verdict, std::span<const IpAddress> dialled,
               const control::ParentProxy* parent)
    : flow_(std::move(flow)), verdict_(std::move(verdict)), parent_(parent) {
  for (const IpAddress address : dialled)
    endpoints_.push_back({address, parent != nullptr ? parent->port : flow_.destination.port});
}

Gate::Gate(Reactor& reactor, const policy::Judge& judge, std::unique_ptr<Resolver> resolver,
           LocalSubnets local, const Limits& limits)
    : judge_(judge),
      local_(std::move(local)),
      resolver_(std::move(resolver)),
      cache_(reactor, *resolver_, limits) {}

bool Gate::would_ask(const Verdict& verdict) const {
  const bool unlisted = verdict.denial == Reason::not_in_allowlist ||
                        verdict.denial == Reason::port_not_allowed ||
                        verdict.denial == Reason::transport_not_allowed;
  return asker_ && unlisted && !verdict.by_layer;
}

bool Gate::is_private(IpAddress address) const {
  const auto* local = local_();
  return policy::classify(address, local != nullptr ? std::span(*local) : std::span<const Subnet>()) ==
         policy::AddressClass::private_;
}

CachingResolver::Options Gate::options_for(const Destination& destination, const Verdict& verdict) {
  return {.may_ask = [this](const Host& name) { return judge_.admits_search_name(name); },
          .keep_failure = verdict.by_rule && parents_.choose(destination) != nullptr};
}

void Gate::authorize(const DialRequest& request, Done done) {
  if (!asker_ || request.grant || !would_ask(judge_.admit(request.destination))) {
    return proceed(request, std::move(done));
  }
  asker_(request.destination.to_string(), request.source,
         [this, answered = request, done = std::move(done)](Answer answer) mutable {
           if (answer == Answer::none) return done(Refusal{{Reason::unanswered}});
           const bool once = answer == Answer::once;
           if (once)
             answered.grant = policy::Rule::from_target(answered.destination.to_string(), "allowed once");
           if (once) answered.grant->transports = {answered.destination.transport};
           proceed(answered, std::move(done));
         });
}

void Gate::proceed(const DialRequest& request, Done done) {
  Verdict verdict = judge_.admit(request.destination, grant_of(request));
  if (!verdict.allowed()) {
    const IpAddress* literal = request.pinned ? &*request.pinned : request.destination.host.address();
    const auto named = literal != nullptr ? allowed_names_.find(*literal) : allowed_names_.end();
    return done(Refusal{.verdict = std::move(verdict),
                        .address_of = named != allowed_names_.end() ? named->second : ""});
  }
  const auto look_up = [this, request, options = options_for(request.destination, verdict),
                        done = std::move(done)] {
    cache_.look_up(request.pinned ? Host(*request.pinned) : request.destination.host, options,
                   [this, request, done](const Lookup& lookup) { conclude(request, lookup, done); });
  };
  if (judge_.policy().terminated.empty() || judge_.has_request_rules(request.destination)) return look_up();
  learn_ruled_addresses(request.destination.port, look_up);
}

void Gate::learn_ruled_addresses(std::uint16_t port, Callback done) {
  const std::vector<Host> names = judge_.names_with_request_rules(port);
  if (names.empty()) return done();
  const auto left = std::make_shared<std::size_t>(names.size());
  for (const Host& name : names) {
    CachingResolver::Options options = options_for({name, port}, {});
    options.keep_failure = true;  // Or every other flow would wait for it again.
    cache_.look_up(name, options, [this, port, left, done](const Lookup& lookup) {
      note_ruled(lookup, port);
      if (--*left == 0) done();
    });
  }
}

void Gate::note_ruled(const Lookup& lookup, std::uint16_t port) {
  constexpr std::size_t most = 65536;
  for (const IpAddress address : lookup.addresses) {
    if (ruled_addresses_.size() < most)
      ruled_addresses_.emplace(policy::judged_as(address).to_string(), port);
  }
}

void Gate::conclude(const DialRequest& request, const Lookup& lookup, const Done& done) {
  const Destination& destination = request.destination;
  const std::vector<Subnet>* local = local_();
  if (local == nullptr) return done(Refusal{{}, EMFILE, "the host's own addresses could not be listed"});
  if (lookup.status == Lookup::Status::over_limit) return done(Refusal{{Reason::dns_limit}});

  // Both steps run here, on one policy, since it may have changed during the lookup.
  policy::Screening screened = judge_.decide(destination, lookup.addresses, *local, grant_of(request));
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
  // FTP's server tells the client its own address.
  if (const std::string* name = destination.host.name(); name != nullptr && destination.port == 21) {
    if (allowed_names_.size() > 1024) allowed_names_.clear();
    for (const IpAddress address : screened.addresses) allowed_names_[address] = *name;
  }
  auto flow = policy::AllowedFlow::of(destination, screened, request.alias);
  if (judge_.has_request_rules(destination)) {
    note_ruled(lookup, destination.port);
  } else if (!ruled_addresses_.empty() && std::ranges::any_of(flow.addresses, [&](IpAddress address) {
               return ruled_addresses_.contains({policy::judged_as(address).to_string(), destination.port});
             })) {
    if (Verdict verdict = policy::Judge::admit_at_ruled_address(flow); !verdict.allowed())
      return done(
          Refusal{std::move(verdict), 0,
                  "it is an address of a host with request rules, which must be reached by its name"});
  }
  if (parent == nullptr)
    return done(Permit(std::move(flow), std::move(screened.verdict), screened.addresses, nullptr));

  // The parent is the user's own choice, so its address is not the policy's to judge.
  cache_.look_up(*Host::parse(parent->host), {}, [=, this, verdict = screened.verdict](const Lookup& found) {
    // A rule may have been added during this second lookup.
    if (found.status == Lookup::Status::found)
      return done(reconsider(Permit(flow, verdict, found.addresses, parent)));
    done(Refusal{verdict, EHOSTUNREACH, fmt::format("the parent proxy {}: {}", parent->host, found.error)});
  });
}

Gate::Decision Gate::reconsider(const Permit& permit) const {
  policy::Screening screened = judge_.reconsider(permit.flow());
  if (!screened.verdict.allowed()) return Refusal{std::move(screened.verdict)};
  Permit narrowed = permit;
  narrowed.flow_.addresses = screened.addresses;
  if (permit.parent() == nullptr)
    std::erase_if(narrowed.endpoints_,
                  [&](const Endpoint& endpoint) { return !contains(screened.addresses, endpoint.address); });
  return narrowed;
}

void Gate::look_up(const Host& name, std::function<void(const NameDecision&)> done) {
  Verdict verdict = judge_.admit_lookup(name);
  if (!verdict.allowed()) return done({std::move(verdict)});
  const CachingResolver::Options options = options_for({name, 443}, verdict);
  cache_.look_up(
      name, options,
      [this, name, verdict, by_parent = options.keep_failure, done = std::move(done)](Lookup lookup) {
        if (lookup.status == Lookup::Status::over_limit) return done({{Reason::dns_limit}});
        for (const policy::Rule& rule : judge_.policy().terminated) {
          if (judge_.has_request_rules({name, rule.ports.at(0)})) note_ruled(lookup, rule.ports[0]);
        }
        if (by_parent) lookup.status = Lookup::Status::found;
        done({verdict, std::move(lookup)});
      });
}

void Gate::query(const Host& name, DnsType type,
                 std::function<void(const Verdict&, const Resolver::Result&)> done) {
  Verdict verdict = judge_.admit_lookup(name);
  if (!verdict.allowed()) return done(verdict, {{DnsCode::no_such_name}});
  resolver_->query(*name.name(), type, [verdict, done = std::move(done)](const Resolver::Result& result) {
    done(verdict, result);
  });
}

}  // namespace pvisor::engine
