#include "pvisor/policy/json.hpp"

#include "pvisor/base/json.hpp"

namespace pvisor::policy {

void to_json(Json& json, const Pattern& pattern) { json = pattern.to_string(); }
void from_json(const Json& json, Pattern& pattern) { pattern = Pattern::parse(json.get<std::string>()); }

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RequestPattern, methods, tls, path, graphql_queries)

void to_json(Json& json, const Rule& rule) {
  json = {{"host", rule.host},
          {"ports", rule.ports},
          {"transports", rule.transports},
          {"allow_private_ips", rule.allow_private_ips},
          {"origin", rule.origin}};
  if (rule.request) json["request"] = *rule.request;
}

void from_json(const Json& json, Rule& rule) {
  rule = {json.at("host"), json.at("ports"), json.at("transports"), json.at("allow_private_ips"),
          json.at("origin")};
  if (json.contains("request")) rule.request = json["request"].get<RequestPattern>();
  if (rule.request && rule.ports.size() != 1) fail("a request rule has one port");
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Limit, host, port, bytes_per_second, origin)

void to_json(Json& json, const Layer& layer) {
  json = {{"policy", layer.mode}, {"allow", layer.allow}, {"deny", layer.deny}, {"limits", layer.limits}};
  if (!layer.file.empty()) json["file"] = layer.file;
}

void from_json(const Json& json, Layer& layer) {
  layer.file = json.value("file", "");
  json.at("policy").get_to(layer.mode);
  json.at("allow").get_to(layer.allow);
  json.at("deny").get_to(layer.deny);
  json.at("limits").get_to(layer.limits);
  for (const Limit& limit : layer.limits) {
    if (limit.bytes_per_second == 0) fail("a limit has no rate");
  }
}

void to_json(Json& json, const Policy& policy) {
  json = policy.run;
  json["layers"] = policy.layers;
  if (!policy.terminated.empty()) json["terminated"] = policy.terminated;
}

void from_json(const Json& json, Policy& policy) {
  json.get_to(policy.run);
  json.at("layers").get_to(policy.layers);
  policy.terminated = json.value("terminated", std::vector<Rule>());
}

}  // namespace pvisor::policy
