#pragma once

#include <nlohmann/json_fwd.hpp>

#include "pvisor/policy/rule.hpp"

/// A policy as it stands in run.json and travels to the engine.
namespace pvisor::policy {

void to_json(nlohmann::json& json, const Policy& policy);
void from_json(const nlohmann::json& json, Policy& policy);

void to_json(nlohmann::json& json, const Rule& rule);
void from_json(const nlohmann::json& json, Rule& rule);

}  // namespace pvisor::policy
