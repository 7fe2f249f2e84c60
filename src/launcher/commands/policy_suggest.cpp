#include <libpsl.h>

#include <set>

#include "commands.hpp"
#include "pvisor/base/json.hpp"
#include "pvisor/launcher/cli/advice.hpp"
#include "pvisor/launcher/cli/output.hpp"
#include "pvisor/launcher/live/live.hpp"

namespace pvisor::launcher {
namespace {

/// A JSON string is a TOML one too, as long as it has no surrogates. What we quote is ASCII.
std::string quoted(const std::string& text) { return to_text(Json(text)); }

struct Use {
  std::uint64_t flows = 0;
  std::uint64_t bytes = 0;
};
using Uses = std::map<std::string, Use>;

std::string list_of(std::string_view key, const Uses& uses) {
  std::string text = fmt::format("{} = [\n", key);
  for (const auto& [target, use] : uses)
    text += fmt::format("  {},  # {} flows, {}\n", quoted(target), use.flows, format_bytes(use.bytes));
  return text + "]\n";
}

/// Where many names share a parent that one owner holds, a wildcard is offered. It is never taken unasked,
/// since it allows more than the run did.
std::string wildcards_for(const Uses& uses) {
  constexpr std::size_t many = 4;
  std::map<std::string, std::size_t> siblings;
  for (const auto& entry : uses) {
    if (policy::is_request_target(entry.first)) continue;
    const policy::Destination destination = policy::parse_destination(entry.first);
    const std::string* name = destination.host.name();
    if (name == nullptr || !contains(*name, '.')) continue;
    const std::string parent = name->substr(name->find('.') + 1);
    if (psl_is_public_suffix(psl_builtin(), parent.c_str()) != 0 ||
        psl_is_public_suffix(psl_builtin(), name->c_str()) != 0)
      continue;
    ++siblings[policy::spell_target("*." + parent, destination.port,
                                    destination.transport == policy::Transport::udp)];
  }
  std::string text;
  for (const auto& [wildcard, count] : siblings) {
    if (count >= many)
      text += fmt::format("# {} would stand for {} of these, and for any other name there.\n",
                          quoted(wildcard), count);
  }
  return text;
}

std::string request_rules_of(std::string_view key, const std::vector<const policy::Rule*>& rules) {
  std::set<std::string> lines;
  for (const policy::Rule* rule : rules) {
    const std::string more = std::string(rule->allow_private_ips ? ", allow_private_ips = true" : "") +
                             (rule->request->graphql_queries ? ", graphql_queries = true" : "");
    lines.insert(more.empty() ? fmt::format("  {},\n", quoted(rule->target()))
                              : fmt::format("  {{ request = {}{} }},\n", quoted(rule->target()), more));
  }
  return lines.empty() ? "" : fmt::format("{} = [\n{}]\n", key, join(lines, ""));
}

std::string denied_in(const record::Metrics& metrics) {
  std::string text;
  for (const record::TargetStats* target : denied_targets(metrics)) {
    const auto remedy = remedy_for(*target);
    const std::string place =
        remedy && remedy->flag != "dns"
            ? fmt::format("; for {}", remedy->flag == "allow"
                                          ? "allow"
                                          : (remedy->flag == "allow-unix" ? "allow_unix" : "allow_private"))
            : "";
    text += fmt::format("#   {},  # {}x {}{}\n", quoted(target->to_string()), target->denied,
                        printable(reasons_of(*target)), place);
  }
  return text.empty() ? text : "\n# Denied in that run. Add only those that you trust:\n" + text;
}

int suggest(const Arguments& arguments) {
  const record::RunRecord run = current_record(arguments.run());
  const record::Metrics& metrics = run.network_interception_metrics;
  Uses ordinary;
  Uses on_private_addresses;
  std::vector<const policy::Rule*> request_rules;
  for (const auto& [key, target] : metrics.targets) {
    const auto host = policy::Host::parse(target.host);
    if (target.allowed == target.by_gateway || !host) continue;
    // To allow the whole host would be to allow more than the run had.
    const std::size_t rules_before = request_rules.size();
    for (const policy::Rule& rule : run.network_policy.run.allow) {
      if (rule.request && rule.covers(target.port) && rule.host.matches(*host))
        request_rules.push_back(&rule);
    }
    if (request_rules.size() > rules_before) continue;
    const bool needs_opt_in = target.private_address && host->name() != nullptr && !host->is_localhost();
    Use& use = (needs_opt_in ? on_private_addresses : ordinary)[target.to_string()];
    use.flows += target.allowed;
    use.bytes += target.bytes_guest_to_host + target.bytes_host_to_guest;
  }
  std::string text =
      fmt::format("# What run {} reached. Use it with `pvisor run --config FILE`.\n", printable(run.run_id));
  if (metrics.counters.targets_dropped > 0)
    text += "# That run had more destinations than its record holds, so some are missing.\n";
  if (!run.has_final_counts())
    text += "# That run was interrupted, so what it reached last may be missing.\n";
  for (const auto& [name, hosts] : run.secrets) {
    text +=
        name.starts_with("preset ")
            ? printable(fmt::format("# Its {} gave it a credential, which these rules don't.", name)) + '\n'
            : printable(fmt::format("# It also had --secret {}@{}", name, join(hosts, ","))) + '\n';
  }
  if (metrics.counters.sink_requests > 0)
    text +=
        "# It also called models through the gateway. Copy its [[gateway.routes]] to the end of this file.\n";
  text += "[overlaynet]\npolicy = \"allowlist\"\n" + list_of("allow", ordinary) + wildcards_for(ordinary);
  if (!on_private_addresses.empty())
    text += "# These resolved to private addresses.\n" + list_of("allow_private", on_private_addresses);
  text += request_rules_of("rules", request_rules);
  request_rules.clear();
  for (const policy::Rule& rule : run.network_policy.run.deny) {
    if (rule.request) request_rules.push_back(&rule);
  }
  text += request_rules_of("deny", request_rules);
  if (const Strings& sockets = run.network_interception.allowed_unix_sockets; !sockets.empty()) {
    text += fmt::format("allow_unix = {}\n", Json(sockets).dump());
  }
  return print(text + denied_in(metrics));
}

}  // namespace

Command policy_suggest_command() {
  return {.name = "policy suggest",
          .operands = "[RUN]",
          .summary = "Print the smallest allowlist that covers a run",
          .example = "pvisor policy suggest last > pvisor.toml",
          .most_operands = 1,
          .run = suggest};
}

}  // namespace pvisor::launcher
