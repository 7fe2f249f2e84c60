#include "pvisor/control/protocol.hpp"

#include "pvisor/base/json.hpp"
#include "pvisor/os/files.hpp"
#include "pvisor/policy/json.hpp"
#include "pvisor/record/run_record.hpp"

namespace pvisor {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Limits, flows, dns_names, buffer_bytes)
}

namespace pvisor::control {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ResolverSettings, servers, search, ndots, timeout_seconds, attempts)
}

namespace pvisor::control {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ParentProxy, host, port, kind, credentials)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ParentProxies, http, https, bypass)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ModelRoute, models, provider, upstream, allow_private_ips, origin, api_key)
}  // namespace pvisor::control

namespace pvisor::control {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Secret, name, value, placeholder, hosts, in_header, query_keys,
                                   allows_other_credentials, authorizes_below, authorization)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SecretValue, index, value)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trust, certificate, java_store)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Greeting, version, network)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Question, id, target, source, once, timed_out)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunSpec, run_id, policy, limits, answers, resolver, parents, mtu, ask,
                                   pcap, token, routes, capture_level, authorities, secrets,
                                   captures_direct_calls)

Greeting Greeting::own() { return {.network = std::filesystem::read_symlink("/proc/self/ns/net")}; }

template <typename Body>
std::string encode(const Body& body) {
  return to_text(Json(body));
}

template <typename Body>
Body decode(std::string_view text) try {
  return at_place("a control message was malformed", [&] { return parse_own_json(text).get<Body>(); });
} catch (const Json::exception& error) {
  // Not the library's text, which quotes the message, and a message may hold keys.
  fail("a control message was malformed (JSON error {})", error.id);
}

#define PVISOR_MESSAGE_BODY(Body)           \
  template std::string encode(const Body&); \
  template Body decode(std::string_view)

PVISOR_MESSAGE_BODY(Greeting);
PVISOR_MESSAGE_BODY(RunSpec);
PVISOR_MESSAGE_BODY(Question);
PVISOR_MESSAGE_BODY(SecretValue);
PVISOR_MESSAGE_BODY(Trust);
PVISOR_MESSAGE_BODY(policy::Policy);
PVISOR_MESSAGE_BODY(ResolverSettings);
PVISOR_MESSAGE_BODY(record::Metrics);
PVISOR_MESSAGE_BODY(record::Coverage);

}  // namespace pvisor::control
