#include "pvisor/control/resolver_settings.hpp"

namespace pvisor::control {

std::vector<std::pair<std::string, IpAddress>> parse_hosts_file(std::string_view content) {
  std::vector<std::pair<std::string, IpAddress>> entries;
  for (const std::string_view line : split(content, "\r\n")) {
    const auto words = split(line.substr(0, line.find('#')), " \t");
    const auto address = words.empty() ? std::nullopt : IpAddress::parse(words[0]);
    if (!address) continue;
    for (std::string_view name : std::span(words).subspan(1)) {
      if (name.ends_with('.')) name.remove_suffix(1);
      entries.emplace_back(lowercase(name), *address);
    }
  }
  return entries;
}

std::vector<policy::Host> allowed_loopback_aliases(std::string_view content, const policy::Judge& judge) {
  std::vector<policy::Host> aliases;
  for (const auto& [name, address] : parse_hosts_file(content)) {
    const auto host = address == loopback_v4 ? policy::Host::parse(name) : std::nullopt;
    if (!host || host->is_localhost()) continue;
    if (const policy::Verdict verdict = judge.admit_lookup(*host); verdict.allowed() && verdict.by_rule)
      aliases.push_back(*host);
  }
  return aliases;
}

}  // namespace pvisor::control
