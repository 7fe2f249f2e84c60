#include "pvisor/control/file_plan.hpp"

namespace pvisor::control {

FileAccess FilePlan::access_at(Path path) const {
  // The rule that sorts just before a path is the one that decides, or else lies below that one.
  for (auto after = rules.upper_bound(path); after != rules.begin(); after = rules.upper_bound(path)) {
    const auto& [ruled, access] = *std::prev(after);
    const auto [own, theirs] = std::mismatch(path.begin(), path.end(), ruled.begin(), ruled.end());
    if (theirs == ruled.end()) return access;
    for (auto surplus = std::distance(own, path.end()); surplus > 0; --surplus) path = path.parent_path();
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
