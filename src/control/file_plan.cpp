#include "pvisor/control/file_plan.hpp"

namespace pvisor::control {

FileAccess FilePlan::access_at(Path path) const {
  for (; path.has_relative_path(); path = path.parent_path()) {
    if (const auto rule = rules.find(path); rule != rules.end()) return rule->second;
  }
  return rules.at("/");
}

std::vector<std::pair<Path, FileAccess>> FilePlan::rules_below(const Path& path) const {
  // Paths sort by their parts, so those below one follow it directly.
  const auto first = rules.upper_bound(path);
  return {first,
          std::find_if(first, rules.end(), [&](const auto& rule) { return !is_within(rule.first, path); })};
}

const Overlay* FilePlan::overlay_at(const Path& path) const {
  const Overlay* deepest = nullptr;
  for (const Overlay& overlay : overlays) {
    if (is_within(path, overlay.root) && (deepest == nullptr || overlay.root > deepest->root))
      deepest = &overlay;
  }
  return deepest;
}

}  // namespace pvisor::control
