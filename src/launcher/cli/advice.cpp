#include "pvisor/launcher/cli/advice.hpp"

#include <unistd.h>

#include "pvisor/base/error.hpp"
#include "pvisor/launcher/cli/output.hpp"
#include "pvisor/os/files.hpp"

namespace pvisor::launcher {
namespace {

/// Any socket may be a way out, so only those of services that are known to be narrow are proposed.
bool is_narrow_socket(const std::string& path) {
  const std::string name = Path(path).filename();
  const auto is = [&](std::string_view start) { return name.starts_with(start); };
  const bool is_ssh_agent =
      is("agent.") || is("ssh-agent") || is("openssh_agent") || name == "ssh" || name == "S.gpg-agent.ssh";
  const bool plain = std::ranges::all_of(path, [](char c) { return c > ' ' && c <= '~'; });
  return plain && path.starts_with('/') &&
         (is_ssh_agent || is(".s.PGSQL.") || is("mysql") || is("redis") || is("memcached"));
}

/// A preset's deny rules are for its tool's telemetry.
bool is_quiet(const record::TargetStats& target, const policy::Policy& policy) {
  return std::ranges::any_of(policy.run.deny, [&](const policy::Rule& rule) {
    return rule.origin.starts_with("preset ") && rule.to_string() == target.denied_by;
  });
}

}  // namespace

std::string Remedy::to_flag() const {
  return fmt::format("--{}{}{}", flag, target.starts_with('-') ? "=" : " ", shell_quote(target));
}

std::optional<Remedy> remedy_for(const record::TargetStats& target) {
  if (target.denied_for(Reason::unix_socket))
    return is_narrow_socket(target.host) ? std::optional(Remedy{"allow-unix", target.host}) : std::nullopt;
  const auto host = policy::Host::parse(target.host);
  if (!host || target.denied_by_layer || target.denied_for(Reason::explicit_deny)) return std::nullopt;
  if (!target.address_of.empty()) return Remedy{"dns", "real"};
  if (!target.request.empty()) {
    const bool can_be_typed = target.request.find('*') == std::string::npos && target.error.empty();
    return (target.denied_for(Reason::request_not_allowed) || target.denied_for(Reason::unanswered)) &&
                   can_be_typed
               ? std::optional(Remedy{"allow", target.request})
               : std::nullopt;
  }
  if (target.denied_for(Reason::private_address))
    return Remedy{host->name() != nullptr ? "allow-private" : "allow", target.to_string()};
  // A mismatch is left out on purpose: it is what hiding behind an allowed name looks like.
  for (const Reason reason : {Reason::not_in_allowlist, Reason::port_not_allowed,
                              Reason::transport_not_allowed, Reason::unanswered}) {
    if (target.denied_for(reason)) return Remedy{"allow", target.to_string()};
  }
  return std::nullopt;
}

std::string reasons_of(const record::TargetStats& target) {
  Strings reasons;
  for (const auto& entry : target.reasons) reasons.push_back(entry.first);
  const bool names_rule =
      !target.denied_by.empty() && (target.denied_by_layer || target.denied_for(Reason::explicit_deny));
  return join(reasons, ", ") + (names_rule ? " by " + target.denied_by : "");
}

std::vector<const record::TargetStats*> denied_targets(const record::Metrics& metrics) {
  std::vector<const record::TargetStats*> denied;
  for (const auto& entry : metrics.targets) {
    if (entry.second.denied > 0) denied.push_back(&entry.second);
  }
  std::ranges::stable_sort(denied, std::greater(), &record::TargetStats::denied);
  return denied;
}

void summarize_denials(const record::RunRecord& record) {
  constexpr std::size_t most_shown = 8;
  for (const auto& [key, target] : record.network_interception_metrics.targets) {
    if (target.tls_failed || target.parent_failed)
      tell_user(fmt::format("{}: {}", target.to_string(), target.error));
  }
  auto denied = denied_targets(record.network_interception_metrics);
  std::erase_if(denied,
                [&](const record::TargetStats* target) { return is_quiet(*target, record.network_policy); });
  if (denied.empty()) return;
  Table table;
  Strings flags;
  for (const record::TargetStats* target : std::span(denied).first(std::min(denied.size(), most_shown))) {
    table.push_back({"", target->to_string(), fmt::format("{}x", target->denied), reasons_of(*target)});
    if (const auto remedy = remedy_for(*target); remedy && !contains(flags, remedy->to_flag()))
      flags.push_back(remedy->to_flag());
    if (const auto asker = record.asked_by.find(target->to_string()); asker != record.asked_by.end())
      table.back().back() += "; by " + asker->second;
    if (!target->address_of.empty()) table.back().back() += "; an address of " + target->address_of;
    if (!target->error.empty()) table.back().back() += "; " + target->error;
    if (target->denied_for(Reason::flow_limit)) table.back().back() += "; raise --max-flows";
    if (target->denied_for(Reason::dns_limit)) table.back().back() += "; raise --max-dns-names";
  }
  std::string text =
      fmt::format("pvisor: {}\n{}", paint("denied:", Colour::red, STDERR_FILENO), render(table));
  if (denied.size() > most_shown)
    text += fmt::format("  and more; see `pvisor logs --denied {}`\n", record.run_id);
  if (!flags.empty())
    text += fmt::format("pvisor: to allow, add: {}\n", paint(join(flags, " "), Colour::green, STDERR_FILENO));
  print_to_error(text);
}

}  // namespace pvisor::launcher
