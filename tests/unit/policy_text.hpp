#pragma once

#include "pvisor/base/text.hpp"
#include "pvisor/policy/rule.hpp"

namespace pvisor::policy {

/// `rules` are targets to allow. "!" before one denies it, and "+" lets it be private.
inline Layer layer_of(std::string_view rules, Mode mode = Mode::allowlist) {
  Layer layer{.mode = mode};
  for (const std::string_view text : split(rules, " ")) {
    auto& list = text[0] == '!' ? layer.deny : layer.allow;
    list.push_back(Rule::from_target(text.substr(text[0] == '!' || text[0] == '+' ? 1 : 0), "test"));
    list.back().allow_private_ips = text[0] == '+';
  }
  return layer;
}

}  // namespace pvisor::policy
