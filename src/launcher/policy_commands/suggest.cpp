#include <libpsl.h>

#include <set>

#include "pvisor/base/json.hpp"
#include "pvisor/launcher/cli/advice.hpp"
#include "pvisor/launcher/cli/file_advice.hpp"
#include "pvisor/launcher/cli/output.hpp"
#include "pvisor/launcher/config/options.hpp"
#include "pvisor/launcher/live/live.hpp"
#include "pvisor/launcher/policy_commands/commands.hpp"
#include "pvisor/launcher/project/config_editor.hpp"
#include "pvisor/launcher/project/trust.hpp"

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
    text += fmt::format("  {},  # {}, {}\n", quoted(target), count_of(use.flows, "flow"),
                        format_bytes(use.bytes));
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
    const std::string more = !rule->request
                                 ? ""
                                 : std::string(rule->allow_private_ips ? ", allow_private_ips = true" : "") +
                                       (rule->request->graphql_queries ? ", graphql_queries = true" : "");
    lines.insert(more.empty() ? fmt::format("  {},\n", quoted(rule->target()))
                              : fmt::format("  {{ request = {}{} }},\n", quoted(rule->target()), more));
    for (policy::Rule rest = *rule; rest.ports.size() > 1;) {
      rest.ports.erase(rest.ports.begin());
      lines.insert(fmt::format("  {},\n", quoted(rest.target())));
    }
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

/// What a run reached, as rules.
struct Reached {
  Uses ordinary;
  Uses on_private_addresses;
  std::vector<const policy::Rule*> request_rules;
};

/// Leaves out what its presets, or the rules of `known`, allow.
Reached reached_by(const record::RunRecord& run, std::vector<policy::Rule> known = {}) {
  for (const policy::Rule& rule : run.network_policy.run.allow) {
    if (rule.origin.starts_with("preset ") && run.settings.contains("overlaynet.presets"))
      known.push_back(rule);
  }
  Reached reached;
  for (const auto& entry : run.network_interception_metrics.targets) {
    const record::TargetStats& target = entry.second;
    const auto host = policy::Host::parse(target.host);
    if (target.allowed == target.by_gateway || !host) continue;
    const bool needs_opt_in = target.private_address && host->name() != nullptr && !host->is_localhost();
    const auto is_for_it = [&](const policy::Rule& rule) {
      return rule.covers(target.port) && rule.host.matches(*host) &&
             contains(rule.transports, policy::Transport::udp) ==
                 (target.transport == policy::Transport::udp);
    };
    // To allow the whole host would be to allow more than the run had.
    const std::size_t rules_before = reached.request_rules.size();
    for (const policy::Rule& rule : run.network_policy.run.allow) {
      const auto is_same = [&](const policy::Rule& other) { return other.target() == rule.target(); };
      if (rule.request && is_for_it(rule) && std::ranges::none_of(known, is_same))
        reached.request_rules.push_back(&rule);
    }
    const auto allows_it = [&](const policy::Rule& rule) {
      return is_for_it(rule) && (rule.allow_private_ips || !needs_opt_in);
    };
    if (reached.request_rules.size() > rules_before || std::ranges::any_of(known, allows_it)) continue;
    Use& use = (needs_opt_in ? reached.on_private_addresses : reached.ordinary)[target.to_string()];
    use.flows += target.allowed;
    use.bytes += target.bytes_guest_to_host + target.bytes_host_to_guest;
  }
  return reached;
}

/// The run's other settings that belong in this table. A path in its folder is written relative to that.
std::string settings_in(const record::RunRecord& run, const std::string& table) {
  std::string text;
  for (const auto& [key, values] : run.settings) {
    const auto option = std::ranges::find(options(), key, &Option::key);
    if (!key.starts_with(table + '.') || option == options().end()) continue;
    Strings written;
    for (const std::string& value : values) {
      const bool is_inside = value.starts_with(run.workspace + '/') &&
                             !contains(std::string_view("~$@"), value[run.workspace.size() + 1]);
      written.push_back(option->shape == Option::Shape::toggle
                            ? value
                            : quoted(is_inside ? value.substr(run.workspace.size() + 1) : abbreviate(value)));
    }
    text += fmt::format(fmt::runtime(option->shape == Option::Shape::list ? "{} = [{}]\n" : "{} = {}\n"),
                        key.substr(table.size() + 1), join(written, ", "));
  }
  return text;
}

int update(const Path& file, const record::RunRecord& run) {
  const std::string before = read_config(file);
  Settings settings;
  load_named_config(file, before, settings);
  for (const SecretSetting& setting : settings.secrets)
    std::ranges::copy(setting.secret.hosts, std::back_inserter(settings.rules.allow));
  const Reached reached = reached_by(run, settings.rules.allow);
  const auto items_of = [](const std::string& list) {
    const Strings lines = [&] {
      const auto views = split(list, "\n");
      return Strings(views.begin(), views.end());
    }();
    return lines.empty() ? lines : Strings(lines.begin() + 1, lines.end() - 1);
  };
  Strings presets;
  for (const std::string& name :
       run.settings.contains("overlaynet.presets") ? run.settings.at("overlaynet.presets") : Strings()) {
    if (!contains(settings.presets, lowercase(trim(name))))
      presets.push_back(fmt::format("  {},", quoted(name)));
  }
  std::string after = before;
  Strings added;
  for (const auto& [key, items] :
       std::map<std::string, Strings>{{"allow", items_of(list_of("", reached.ordinary))},
                                      {"allow_private", items_of(list_of("", reached.on_private_addresses))},
                                      {"presets", presets},
                                      {"rules", items_of(request_rules_of("", reached.request_rules))}}) {
    after = with_list_items(file, after, "overlaynet", key, items);
    for (const std::string& item : items)
      added.push_back(fmt::format("{}: {}\n", key, printable(trim(item))));
  }
  if (added.empty())
    return print(fmt::format("{} allows all that the run reached.\n{}", printable(file.native()),
                             denied_in(run.network_interception_metrics)));
  rewrite_config(file, after);
  return print(fmt::format("Added to {}:\n{}`pvisor trust` lets `run` read it unasked.\n{}",
                           printable(file.native()), join(added, ""),
                           denied_in(run.network_interception_metrics)));
}

int suggest(const Arguments& arguments) {
  const record::RunRecord run = current_record(arguments.run());
  if (const auto file = arguments.last("update")) return update(*file, run);
  const record::Metrics& metrics = run.network_interception_metrics;
  auto [ordinary, on_private_addresses, request_rules] = reached_by(run);
  std::string text =
      fmt::format("# What run {} reached. Use it with `pvisor trust`, or `pvisor run --config FILE`.\n",
                  printable(run.run_id));
  if (metrics.counters.targets_dropped > 0)
    text += "# That run had more destinations than its record holds, so some are missing.\n";
  if (!run.has_final_counts())
    text += "# That run was interrupted, so what it reached last may be missing.\n";
  for (const auto& [name, hosts] : run.secrets) {
    if (!name.starts_with("preset "))
      text += printable(fmt::format("# It also had --secret {}@{}", name, join(hosts, ","))) + '\n';
  }
  if (metrics.counters.sink_requests > 0)
    text +=
        "# It also called models through the gateway. Copy its [[gateway.routes]] to the end of this file.\n";
  for (const std::string table : {"run", "vm", "gateway"}) {
    if (const std::string lines = settings_in(run, table); !lines.empty())
      text += fmt::format("[{}]\n{}\n", table, lines);
  }
  text += "[overlaynet]\npolicy = \"allowlist\"\n" + settings_in(run, "overlaynet") +
          list_of("allow", ordinary) + wildcards_for(ordinary);
  if (!on_private_addresses.empty())
    text += "# These resolved to private addresses.\n" + list_of("allow_private", on_private_addresses);
  text += request_rules_of("rules", request_rules);
  request_rules.clear();
  for (const policy::Rule& rule : run.network_policy.run.deny) {
    if (rule.request || !rule.origin.starts_with("preset ")) request_rules.push_back(&rule);
  }
  text += request_rules_of("deny", request_rules);
  if (const Strings& sockets = run.network_interception.allowed_unix_sockets;
      !sockets.empty() && run.settings.empty()) {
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
          .own_flags = {{"update", "FILE", "Add to this config file, and keep all that is in it"}},
          .most_operands = 1,
          .run = suggest};
}

}  // namespace pvisor::launcher
