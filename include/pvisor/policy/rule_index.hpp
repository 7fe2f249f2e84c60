#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include "pvisor/policy/rule.hpp"

namespace pvisor::policy {

/// Finds the rules whose pattern matches a host, in a time that doesn't grow with the number of other rules.
/// It points into the list that it was made from.
class RuleIndex {
 public:
  explicit RuleIndex(const std::vector<Rule>& rules);

  /// The most specific first.
  std::vector<const Rule*> matching(const Host& host) const;

 private:
  using Rules = std::vector<const Rule*>;

  struct NetworkHash {
    std::size_t operator()(const Subnet& network) const {
      return std::hash<std::string_view>()(as_text(network.base.mapped())) + network.prefix;
    }
  };

  std::unordered_map<std::string_view, Rules> names_;
  std::unordered_map<std::string_view, Rules> suffixes_;
  std::unordered_map<Subnet, Rules, NetworkHash> networks_;
  std::set<unsigned, std::greater<>> prefixes_;
};

}  // namespace pvisor::policy
