#include "run_spec.hpp"

#include <sys/random.h>

#include "pvisor/base/error.hpp"
#include "pvisor/launcher/host/host_network.hpp"
#include "pvisor/launcher/plan/environment.hpp"
#include "pvisor/launcher/presets/effective_policy.hpp"
#include "pvisor/launcher/secrets/sources.hpp"
#include "pvisor/os/console.hpp"

namespace pvisor::launcher {
namespace {

using policy::Transport;
using record::Driver;

std::string make_token() {
  std::array<std::uint64_t, 2> random{};
  check(getentropy(random.data(), sizeof random), "get random bytes");
  return fmt::format("pvisor-{:016x}{:016x}", random[0], random[1]);
}

std::string read_key(const control::ModelRoute& route) {
  if (route.api_key_env.empty()) return {};
  std::string key = key_for(route);
  if (key.empty())
    throw failure("{}: the variable that api_key_env names, {}, is not set", route.origin, route.api_key_env)
        .with_remedy("export the key in it");
  if (!std::ranges::all_of(key, [](char c) { return c > ' ' && c <= '~'; })) {
    throw failure("{}: {} holds a space or a character that no key has", route.origin, route.api_key_env)
        .with_remedy("export the key alone");
  }
  return key;
}

bool sees(Driver driver, Transport transport) {
  if (transport == Transport::udp) return driver != Driver::proxy;
  return transport == Transport::tcp_tunnel || driver == Driver::proxy;
}

}  // namespace

control::RunSpec make_run_spec(const Settings& settings, const Path& workspace) {
  EffectivePolicy effective = effective_policy(settings, workspace);
  for (const std::string& notice : effective.notices) tell_user(notice);
  control::RunSpec spec{.policy = std::move(effective.policy),
                        .limits = settings.limits,
                        .answers = settings.answers,
                        .resolver = read_resolver_settings(),
                        .mtu = settings.mtu,
                        .ask = settings.ask,
                        .pcap = settings.pcap.has_value(),
                        .token = make_token(),
                        .capture_level = settings.capture_level};
  if (settings.network == NetworkMode::off) return spec;
  spec.parents = read_parent_proxies();
  spec.secrets = read_secrets(settings, std::move(effective.preset_secrets), workspace);
  spec.captures_direct_calls = settings.gateway == GatewayMode::capture;
  if (settings.gateway != GatewayMode::off) spec.routes = settings.routes;
  for (control::ModelRoute& route : spec.routes) route.api_key = read_key(route);
  if (!spec.routes.empty() && spec.policy.run.mode == policy::Mode::deny) {
    throw failure("policy deny allows nothing, so the route at {} cannot apply", spec.routes[0].origin)
        .with_remedy("leave out one of them");
  }
  return spec;
}

void check_rule(const policy::Rule& rule, bool allows, Driver driver) {
  const auto is_seen = [&](Transport transport) { return sees(driver, transport); };
  // A deny rule must hold for every transport that it names, and tcp_tunnel takes in the two HTTP ones.
  const auto is_refused = [&](Transport transport) {
    return is_seen(transport) || transport == Transport::udp ||
           contains(rule.transports, Transport::tcp_tunnel);
  };
  const auto& transports = rule.transports;
  if (transports.empty() ||
      (std::ranges::any_of(transports, is_seen) && (allows || std::ranges::all_of(transports, is_refused))))
    return;
  throw failure("the rule {} can never apply, since the {} driver does not see that transport",
                rule.to_string(), name_of(driver))
      .with_remedy("{}", transports == std::vector{Transport::udp}
                             ? "leave it out, or see `pvisor doctor` for a driver that carries UDP"
                             : "use tcp_tunnel, which is every TCP flow");
}

void check_driver(const Settings& settings, const policy::Policy& policy, Driver driver) {
  const auto check_layer = [&](const policy::Layer& layer) {
    for (const bool allows : {true, false}) {
      for (const policy::Rule& rule : allows ? layer.allow : layer.deny) {
        // A policy file serves every driver and only narrows. Where no UDP is carried, it has nothing to
        // narrow.
        const bool holds_anyway =
            !layer.file.empty() && rule.transports == std::vector{Transport::udp} && allows;
        if (!holds_anyway) check_rule(rule, allows, driver);
      }
    }
  };
  check_layer(policy.run);
  std::ranges::for_each(policy.layers, check_layer);
  if (settings.pcap && (driver == Driver::seccomp || driver == Driver::proxy)) {
    throw failure("--pcap needs a link, and the {} driver has none", name_of(driver))
        .with_remedy("leave it out, or see `pvisor doctor`");
  }
}

}  // namespace pvisor::launcher
