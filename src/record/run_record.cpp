#include "pvisor/record/run_record.hpp"

#include "pvisor/base/json.hpp"
#include "pvisor/policy/json.hpp"

namespace pvisor::record {

void to_json(Json& json, const Interception& claim) {
  json = claim.covers;
  json["driver"] = claim.driver;
  json["strength"] = claim.strength();
  json["mode"] = claim.mode();
  json["scope"] = claim.link_only ? "link" : "workload";
  json["allowed_unix_sockets"] = claim.allowed_unix_sockets;
  if (!claim.accelerator.empty()) json["accelerator"] = claim.accelerator;
}

void from_json(const Json& json, Interception& claim) {
  json.get_to(claim.covers);
  json.at("driver").get_to(claim.driver);
  claim.enforcing = json.at("mode") == "enforce";
  claim.link_only = json.at("scope") == "link";
  json.at("allowed_unix_sockets").get_to(claim.allowed_unix_sockets);
  claim.accelerator = json.value("accelerator", "");
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Files, mode, project, writable, held, cached, scratch, read_only, hidden,
                                   without_tokens, watched, withheld_variables, gaps, caches, held_changes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Degradation, driver, reason)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunRecord, run_id, name, command, executor, workspace, started_at_unix_ms,
                                   finished_at_unix_ms, exit_code, state, error, engine, network_policy,
                                   network_interception, degradations, network_interception_metrics)

void mark_interrupted(RunRecord& record, std::string_view cause) {
  record.state = State::interrupted;
  record.error = fmt::format("{}; the counters are those of the last report", cause);
  record.network_interception_metrics.counters.active_tcp_flows = 0;
  for (auto& entry : record.network_interception_metrics.targets) entry.second.active = 0;
}

std::string to_text(const RunRecord& record) {
  Json json = record;
  json["tls_terminated"] = Json::array();
  for (const policy::Rule& rule : record.network_policy.terminated)
    json["tls_terminated"].push_back(rule.target());
  json["secrets"] = record.secrets;
  json["settings"] = record.settings;
  json["published"] = record.published;
  json["passed_sockets"] = record.passed_sockets;
  json["asked_by"] = record.asked_by;
  if (record.files) json["files"] = *record.files;
  json["schema_version"] = RunRecord::schema_version;
  return pvisor::to_text(json, 2) + "\n";
}

RunRecord parse_record(std::string_view text) try {
  const Json json = parse_own_json(text);
  if (const int version = json.at("schema_version"); version > RunRecord::schema_version) {
    throw failure("its schema version is {}", version).with_remedy("upgrade pvisor to read it");
  }
  auto record = json.get<RunRecord>();
  if (json.contains("files")) record.files = json["files"].get<Files>();
  record.secrets = json.value("secrets", record.secrets);
  record.settings = json.value("settings", record.settings);
  record.published = json.value("published", record.published);
  record.passed_sockets = json.value("passed_sockets", record.passed_sockets);
  record.asked_by = json.value("asked_by", record.asked_by);
  return record;
} catch (const Json::exception& error) {
  fail("it is not a run record: {}", error.what());
}

}  // namespace pvisor::record
