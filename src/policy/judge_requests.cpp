// The judge's verdicts on requests, and on flows that could go around the rules for them.

#include "pvisor/policy/judge.hpp"
#include "pvisor/url_path/path.hpp"

namespace pvisor::policy {
namespace {

bool allows_request(const RequestPattern& pattern, const Request& request, const RequestPath& path) {
  return pattern.tls == request.tls &&
         (pattern.methods.empty() || contains(pattern.methods, request.method)) &&
         path.surely_fits(pattern.path);
}

/// Servers answer HEAD with their code for GET, and some ignore a method's letter case.
bool denies_request(const RequestPattern& pattern, const Request& request, const RequestPath& path) {
  const std::string method = lowercase(request.method);
  const auto is_it = [&](const std::string& named) {
    return lowercase(named) == method || (named == "GET" && method == "head");
  };
  return (pattern.methods.empty() || std::ranges::any_of(pattern.methods, is_it)) &&
         path.may_fit(pattern.path);
}

}  // namespace

std::vector<const Rule*> Judge::IndexedLayer::request_rules(const RuleIndex& index,
                                                            const Destination& destination) {
  std::vector<const Rule*> rules = index.matching(destination.host);
  if (const auto alias = destination.host.alias())
    std::ranges::copy(index.matching(*alias), std::back_inserter(rules));
  std::erase_if(rules, [&](const Rule* rule) { return !rule->request || !rule->covers(destination.port); });
  return rules;
}

bool Judge::terminates(const Destination& destination) const {
  if (policy_.terminated.empty() || destination.transport == Transport::udp) return false;
  const auto alias = destination.host.alias();
  return std::ranges::any_of(terminated_->matching(destination.host),
                             [&](const Rule* rule) { return rule->covers(destination.port); }) ||
         (alias && terminates({*alias, destination.port}));
}

bool Judge::has_request_rules(const Destination& destination) const {
  return !request_rules_.empty() && std::ranges::any_of(layers_, [&](const IndexedLayer& layer) {
    return !IndexedLayer::request_rules(layer.allow, destination).empty() ||
           !IndexedLayer::request_rules(layer.deny, destination).empty();
  });
}

/// A policy file of a repository's can't have TLS ended, so what it would narrow, it denies.
std::optional<Verdict> Judge::denial_of_bypass(const Destination& destination) const {
  if (request_rules_.empty() || terminates(destination)) return std::nullopt;
  for (const IndexedLayer& layer : layers_) {
    for (const RuleIndex* index : {&layer.allow, &layer.deny}) {
      const auto rules = IndexedLayer::request_rules(*index, destination);
      if (!rules.empty())
        return layer.refuse(
            destination.transport == Transport::udp ? Reason::request_not_allowed : Reason::explicit_deny,
            rules[0]);
    }
  }
  return std::nullopt;
}

Verdict Judge::admit_request(const Request& request, bool is_granted) const {
  const Destination& destination = request.destination;
  if (!has_request_rules(destination)) return {};
  const auto path = RequestPath::parse(request.path);
  if (!path) return {Reason::ambiguous_request};
  for (const IndexedLayer& layer : layers_) {
    for (const Rule* rule : IndexedLayer::request_rules(layer.deny, destination)) {
      if (denies_request(*rule->request, request, *path)) return layer.refuse(Reason::explicit_deny, rule);
    }
  }
  Verdict verdict;
  // Files first: where one of them objects, that is the answer that no flag would change.
  for (auto layer = layers_.rbegin(); layer != layers_.rend() - (is_granted ? 1 : 0); ++layer) {
    std::vector<const Rule*> rules = IndexedLayer::request_rules(layer->allow, destination);
    if (rules.empty()) continue;
    std::erase_if(rules, [&](const Rule* rule) { return !allows_request(*rule->request, request, *path); });
    if (rules.empty()) return layer->refuse(Reason::request_not_allowed);
    const Rule* widest =
        std::ranges::min(rules, {}, [](const Rule* rule) { return rule->request->graphql_queries; });
    verdict = {.rule = widest->to_string(),
               .by_rule = true,
               .needs_graphql_queries = verdict.needs_graphql_queries || widest->request->graphql_queries};
  }
  return verdict;
}

std::vector<Host> Judge::names_with_request_rules(std::uint16_t port) const {
  std::vector<Host> names;
  for (const Rule* rule : request_rules_) {
    const auto host = rule->covers(port) ? Host::parse(rule->host.to_string()) : std::nullopt;
    // No name that the policy denies may reach a resolver.
    if (host && !contains(names, *host) && admit({*host, port}).allowed()) names.push_back(*host);
  }
  return names;
}

Verdict Judge::admit_at_ruled_address(AllowedFlow& flow) {
  // We don't read the name in QUIC.
  if (flow.destination.host.address() != nullptr || flow.destination.transport == Transport::udp)
    return {Reason::request_not_allowed};
  flow.must_name_host = true;
  return {};
}

}  // namespace pvisor::policy
