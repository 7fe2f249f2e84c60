#include "pvisor/policy/rule_index.hpp"

namespace pvisor::policy {

RuleIndex::RuleIndex(const std::vector<Rule>& rules) {
  for (const Rule& rule : rules) {
    if (rule.host.kind == Pattern::Kind::network) {
      networks_[rule.host.network].push_back(&rule);
      prefixes_.insert(rule.host.network.prefix);
    } else {
      (rule.host.kind == Pattern::Kind::name ? names_ : suffixes_)[rule.host.name].push_back(&rule);
    }
  }
}

std::vector<const Rule*> RuleIndex::matching(const Host& host) const {
  Rules found;
  const auto gather = [&](const auto& table, const auto& key) {
    if (table.empty()) return;
    const auto entry = table.find(key);
    if (entry != table.end()) found.insert(found.end(), entry->second.begin(), entry->second.end());
  };
  const auto gather_networks = [&](IpAddress address) {
    for (const unsigned prefix : prefixes_) {
      if (prefix > address.bits()) continue;
      const Subnet network{address.masked(prefix), prefix};
      if (network.contains(address)) gather(networks_, network);
    }
  };

  if (const IpAddress* address = host.address()) {
    gather_networks(*address);
    if (judged_as(*address) != *address) gather_networks(judged_as(*address));
    return found;
  }
  std::string_view name = *host.name();
  gather(names_, name);
  for (std::size_t dot = 0; (dot = name.find('.')) != std::string_view::npos;) {
    name.remove_prefix(dot + 1);
    gather(suffixes_, name);
  }
  return found;
}

}  // namespace pvisor::policy
