#include "pvisor/launcher/presets/effective_policy.hpp"

#include "pvisor/base/error.hpp"
#include "pvisor/launcher/config/layers.hpp"
#include "pvisor/launcher/presets/presets.hpp"
#include "pvisor/policy/judge.hpp"

namespace pvisor::launcher {
namespace {

/// Only the user chooses whose TLS is ended: by a flag, a config file, or a policy file outside the
/// repository.
void choose_terminated(EffectivePolicy& effective, const Path& workspace) {
  policy::Policy& policy = effective.policy;
  const auto for_each_narrow_rule = [](const policy::Layer& layer, auto visit) {
    policy::check_request_rules(layer);
    for (const auto* rules : {&layer.allow, &layer.deny}) {
      for (const policy::Rule& rule : *rules) {
        if (rule.request || rule.is_implied) visit(rule);
      }
    }
  };
  const auto terminate = [&](const policy::Rule& rule) {
    if (!policy::is_covered(rule, policy.terminated))
      policy.terminated.push_back({.host = rule.host, .ports = rule.ports, .origin = rule.origin});
  };
  for_each_narrow_rule(policy.run, terminate);
  const std::vector<Path> files = layer_files(workspace);
  // The system's and the user's come first, in that list and among the layers.
  for (const policy::Layer& layer : policy.layers) {
    const bool is_users = layer.file == files.at(0) || layer.file == files.at(1);
    for_each_narrow_rule(layer, [&](const policy::Rule& rule) {
      if (is_users) return terminate(rule);
      if (policy::is_covered(rule, policy.terminated)) return;
      effective.notices.push_back(
          fmt::format("{} denies that whole host, since a repository can't have TLS ended; to have it ended, "
                      "give a request rule of your own for it",
                      rule.to_string()));
    });
  }
}

void deny_unless_named(policy::Policy& policy, std::vector<policy::Rule> unwanted) {
  if (unwanted.empty()) return;
  std::erase_if(unwanted, [judge = std::make_shared<policy::Judge>(policy)](const policy::Rule& rule) {
    const auto host = policy::Host::parse(rule.host.to_string());
    const policy::Verdict verdict = host ? judge->admit_lookup(*host) : policy::Verdict{};
    return verdict.allowed() && verdict.by_rule;
  });
  std::ranges::move(unwanted, std::back_inserter(policy.run.deny));
}

}  // namespace

EffectivePolicy effective_policy(const Settings& settings, const Path& workspace) {
  if (settings.network == NetworkMode::off) return {{.run = {.mode = policy::Mode::deny}}};
  EffectivePolicy effective{{.run = settings.rules, .layers = load_layers(workspace)}};
  policy::Layer& own = effective.policy.run;
  own.mode = settings.mode.value_or(policy::Mode::allowlist);
  std::vector<policy::Rule> unwanted;
  for (const std::string& name : settings.presets) {
    const Preset preset = find_preset(name);
    std::ranges::copy(preset.deny_quietly, std::back_inserter(unwanted));
    PresetRules found = rules_of(preset, workspace);
    std::ranges::move(found.allow, std::back_inserter(own.allow));
    std::ranges::move(found.secrets, std::back_inserter(effective.preset_secrets));
  }
  for (const SecretSetting& setting : settings.secrets)
    std::ranges::copy(setting.secret.hosts, std::back_inserter(own.allow));
  choose_terminated(effective, workspace);
  if (own.mode == policy::Mode::deny && !own.allow.empty()) {
    throw failure("policy deny allows nothing, so {} cannot apply", own.allow[0].to_string())
        .with_remedy("leave out one of them");
  }
  if (own.mode == policy::Mode::deny && settings.ask)
    fail("--ask has nothing to ask under policy deny; leave out one of them");
  const bool reaches_nothing =
      !settings.mode && own.allow.empty() && settings.routes.empty() && !settings.ask;
  if (reaches_nothing && (!own.deny.empty() || !own.limits.empty())) {
    throw failure("nothing is allowed, so there is nothing to deny or limit")
        .with_remedy("add --policy internet, or an --allow rule");
  }
  deny_unless_named(effective.policy, std::move(unwanted));
  return effective;
}

}  // namespace pvisor::launcher
