#include "pvisor/policy/judge.hpp"

#include <fmt/format.h>

namespace pvisor::policy {
namespace {

/// How far a rule got: a later reason is the more useful one to report.
int progress(Reason reason) {
  if (reason == Reason::transport_not_allowed) return 2;
  return reason == Reason::port_not_allowed ? 1 : 0;
}

bool is_same_server(const AllowedFlow& flow, const Host& host) {
  const IpAddress* address = host.address();
  if (host == flow.destination.host) return true;
  if (address != nullptr && (*address == flow.alias || contains(flow.addresses, *address))) return true;
  // Loopback has many names.
  return (host.is_localhost() || host.alias()) && !flow.addresses.empty() && flow.addresses[0].is_loopback();
}

Verdict as_mismatch(Verdict verdict) {
  verdict.denial = Reason::name_mismatch;
  return verdict;
}

/// Keeps the addresses that `objection` lets pass. If none does, its verdict says why.
template <typename Objection>
Screening screen(std::span<const IpAddress> addresses, Objection objection) {
  Screening screening;
  for (const IpAddress address : addresses) {
    std::optional<Verdict> objected = objection(address);
    if (!objected) {
      screening.addresses.push_back(address);
    } else if (screening.verdict.allowed() || objected->denial == Reason::private_address) {
      screening.verdict = std::move(*objected);  // Of several, the one that a rule could lift.
    }
  }
  if (!screening.addresses.empty()) screening.verdict = {};
  return screening;
}

}  // namespace

Verdict Judge::IndexedLayer::refuse(Reason reason, const Rule* rule) const {
  return {reason, rule != nullptr ? rule->to_string() : layer.file, !layer.file.empty(),
          reason == Reason::explicit_deny};
}

const Rule* Judge::IndexedLayer::deny_rule(const Destination& destination) const {
  for (const Rule* rule : deny.matching(destination.host)) {
    if (!rule->request && rule->covers(destination.port) && rule->denies(destination.transport)) return rule;
  }
  return nullptr;
}

Verdict Judge::IndexedLayer::admit(const Destination& destination) const {
  Reason reason = Reason::not_in_allowlist;
  const Rule* closest = nullptr;
  for (const Rule* rule : allow.matching(destination.host)) {
    const bool port_matches = rule->covers(destination.port);
    if (port_matches && rule->allows(destination.transport))
      return {.rule = rule->to_string(), .by_rule = true};
    const Reason missed = port_matches ? Reason::transport_not_allowed : Reason::port_not_allowed;
    if (progress(missed) <= progress(reason)) continue;
    reason = missed;
    closest = rule;
  }
  if (layer.mode == Mode::allowlist) return refuse(reason, closest);
  Verdict by_mode{.rule = fmt::format("policy {}", name_of(layer.mode))};
  if (destination.transport == Transport::udp && layer.mode != Mode::unrestricted) {
    by_mode.denial = Reason::transport_not_allowed;
  }
  return by_mode;
}

bool Judge::IndexedLayer::admits_private(const Destination& destination, IpAddress address) const {
  if (layer.mode == Mode::public_ || layer.mode == Mode::unrestricted) return true;
  const auto any_rule = [&](const Host& host, auto&& lifts) {
    const auto rules = allow.matching(host);
    return std::any_of(rules.begin(), rules.end(), [&](const Rule* rule) {
      return rule->covers(destination.port) && rule->allows(destination.transport) && lifts(*rule);
    });
  };
  const auto opts_in = [&](const Rule& rule) {
    return rule.allow_private_ips || destination.host.is_localhost();
  };
  return any_rule(destination.host, opts_in) || any_rule(Host(address), [](const Rule&) { return true; });
}

void Judge::replace(Policy policy) {
  layers_.clear();
  policy_ = std::move(policy);
  layers_.reserve(1 + policy_.layers.size());
  layers_.emplace_back(policy_.run);
  for (const Layer& layer : policy_.layers) layers_.emplace_back(layer);
  terminated_.emplace(policy_.terminated);
  request_rules_.clear();
  for (const IndexedLayer& layer : layers_) {
    for (const auto* rules : {&layer.layer.allow, &layer.layer.deny}) {
      for (const Rule& rule : *rules) {
        if (rule.request) request_rules_.push_back(&rule);
      }
    }
  }
}

std::optional<Verdict> Judge::explicit_denial(const Destination& destination) const {
  for (const IndexedLayer& layer : layers_) {
    if (const Rule* rule = layer.deny_rule(destination)) return layer.refuse(Reason::explicit_deny, rule);
  }
  const auto alias = destination.host.alias();
  return alias ? explicit_denial({*alias, destination.port, destination.transport}) : std::nullopt;
}

std::optional<Verdict> Judge::denial_of_any_name(const Destination& destination) const {
  for (const IndexedLayer& layer : layers_) {
    for (const Rule& rule : layer.layer.deny) {
      if (rule.host.kind != Pattern::Kind::network && rule.covers(destination.port) &&
          rule.denies(Transport::tcp_tunnel))
        return layer.refuse(Reason::explicit_deny, &rule);
    }
  }
  return std::nullopt;
}

bool Judge::admits_search_name(const Host& name) const {
  return std::ranges::all_of(layers_,
                             [&](const IndexedLayer& layer) { return layer.deny.matching(name).empty(); }) &&
         std::ranges::none_of(request_rules_, [&](const Rule* rule) { return rule->host.matches(name); });
}

std::optional<Destination> Judge::host_loopback(std::uint16_t port, Transport transport,
                                                std::span<const Host> aliases) const {
  std::vector<Host> hosts{Host::localhost(), Host(loopback_v4), Host(loopback_v6())};
  hosts.insert(hosts.end(), aliases.begin(), aliases.end());
  for (Host& host : hosts) {
    const Destination destination{std::move(host), port, transport};
    if (layers_[0].admit(destination).by_rule) return destination;
  }
  return std::nullopt;
}

std::set<std::uint16_t> Judge::host_loopback_ports(Transport transport, std::span<const Host> aliases) const {
  std::set<std::uint16_t> ports{0};  // No rule names port 0, so only one for every port admits it.
  for (const Rule& rule : policy_.run.allow) ports.insert(rule.ports.begin(), rule.ports.end());
  std::erase_if(ports, [&](std::uint16_t port) { return !host_loopback(port, transport, aliases); });
  return ports;
}

Verdict Judge::admit(const Destination& destination, const Rule* grant) const {
  if (policy_.run.mode == Mode::deny) return {Reason::no_network, "policy deny"};
  if (auto denial = explicit_denial(destination)) return *denial;
  if (auto denial = denial_of_bypass(destination)) return *denial;
  const IpAddress* literal = destination.host.address();
  if (literal != nullptr && classify(*literal, {}) == AddressClass::forbidden)
    return {Reason::forbidden_address};
  // Files first: where one of them objects, that is the answer that no flag would change.
  for (const IndexedLayer& layer : std::span(layers_).subspan(1)) {
    if (Verdict verdict = layer.admit(destination); !verdict.allowed()) return verdict;
  }
  return grant != nullptr ? Verdict{.rule = grant->to_string(), .by_rule = true}
                          : layers_[0].admit(destination);
}

std::optional<Verdict> Judge::objection(const Destination& destination, IpAddress address,
                                        std::span<const Subnet> local, const Rule* grant) const {
  if (auto denial = explicit_denial({Host(address), destination.port, destination.transport})) return denial;
  const bool alias = destination.host.name() != nullptr && synthetic_range.contains(address);
  const AddressClass kind = classify(address, local);
  if (kind == AddressClass::forbidden && !alias) return Verdict{Reason::forbidden_address};
  if (kind != AddressClass::private_ && !(alias && contains(local, Subnet{address, address.bits()})))
    return std::nullopt;
  const bool granted = grant != nullptr && (grant->allow_private_ips || destination.host.is_localhost() ||
                                            grant->host.matches(Host(address)));
  for (auto layer = layers_.rbegin(); layer != layers_.rend() - (granted ? 1 : 0); ++layer) {
    if (!layer->admits_private(destination, address)) return layer->refuse(Reason::private_address);
  }
  return std::nullopt;
}

Screening Judge::decide(const Destination& destination, std::span<const IpAddress> addresses,
                        std::span<const Subnet> local, const Rule* grant) const {
  Verdict verdict = admit(destination, grant);
  if (!verdict.allowed()) return {std::move(verdict)};
  Screening screening =
      screen(addresses, [&](IpAddress address) { return objection(destination, address, local, grant); });
  if (screening.verdict.allowed()) screening.verdict = std::move(verdict);
  return screening;
}

Verdict Judge::admit_name_in_flow(AllowedFlow& flow, const std::optional<Host>& host,
                                  std::optional<std::uint16_t> tunnel_port) const {
  if (!host) {
    flow.has_unknown_names = true;
    const bool could_go_around = std::ranges::any_of(
        request_rules_, [&](const Rule* rule) { return rule->covers(flow.destination.port); });
    if (!flow.by_address_rule || could_go_around) return {Reason::name_mismatch};
    return denial_of_any_name(flow.destination) ? Verdict{Reason::name_mismatch} : Verdict{};
  }
  if (!tunnel_port && *host == flow.destination.host) return {};
  const Destination named{*host, tunnel_port.value_or(flow.destination.port)};
  if (auto denial = explicit_denial(named)) return as_mismatch(std::move(*denial));
  if (has_request_rules(named)) return {Reason::name_mismatch};
  if (!flow.by_address_rule && (tunnel_port || !is_same_server(flow, *host))) {
    if (Verdict verdict = admit(named); !verdict.allowed()) return as_mismatch(std::move(verdict));
  }
  constexpr std::size_t most_names = 16;
  if (contains(flow.names, named)) return {};
  flow.has_unknown_names |= flow.names.size() == most_names;
  if (flow.names.size() < most_names) flow.names.push_back(named);
  return {};
}

std::optional<std::uint16_t> Judge::port_behind_proxy(const AllowedFlow& flow, const Host& host,
                                                      std::uint16_t url_port) const {
  const Destination here{host, flow.destination.port};
  const auto denial = admit(here).denial;
  const bool is_elsewhere = host.name() != nullptr && !has_request_rules(here) &&
                            !is_same_server(flow, host) &&
                            (denial == Reason::port_not_allowed || denial == Reason::not_in_allowlist);
  return is_elsewhere || explicit_denial({host, url_port}) || has_request_rules({host, url_port})
             ? std::optional(url_port)
             : std::nullopt;
}

Screening Judge::reconsider(const AllowedFlow& flow) const {
  const Destination& destination = flow.destination;
  if (auto denial = explicit_denial(destination)) return {std::move(*denial)};
  if (auto denial = denial_of_bypass(destination)) return {std::move(*denial)};
  for (const Destination& named : flow.names) {
    if (auto denial = explicit_denial(named)) return {std::move(*denial)};
    if (has_request_rules(named)) return {{Reason::name_mismatch}};
  }
  if (auto denial = flow.has_unknown_names ? denial_of_any_name(destination) : std::nullopt)
    return {std::move(*denial)};
  return screen(flow.addresses, [&](IpAddress address) {
    return explicit_denial({Host(address), destination.port, destination.transport});
  });
}

Verdict Judge::admit_lookup(const Host& name) const {
  // Port 0 stands for all the ports that no rule mentions.
  std::set<std::uint16_t> ports{0};
  for (const IndexedLayer& layer : layers_) {
    for (const Rule* rule : layer.allow.matching(name)) ports.insert(rule->ports.begin(), rule->ports.end());
  }
  std::optional<Verdict> refusal;
  for (const std::uint16_t port : ports) {
    for (const Transport transport : {Transport::tcp_tunnel, Transport::udp}) {
      Verdict verdict = admit({name, port, transport});
      if (verdict.allowed()) return verdict;
      const bool telling = !refusal || (progress(*refusal->denial) > 0 && progress(*verdict.denial) == 0);
      if (telling) refusal = std::move(verdict);
    }
  }
  return *refusal;
}

}  // namespace pvisor::policy
