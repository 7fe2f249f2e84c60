#include "pvisor/control/file_plan.hpp"

namespace pvisor::control {

FileAccess FilePlan::access_at(PathText path) const {
  // The rule that sorts just before a path is the one that decides, or else lies below that one.
  while (path.size() > 1 && path[0] == '/') {
    const auto after = rules.upper_bound(path);
    if (after == rules.begin()) break;
    const auto& [ruled, access] = *std::prev(after);
    if (is_within(path, ruled)) return access;
    while (path.size() > 1 && !is_within(ruled, path))
      path = path.substr(0, std::max<std::size_t>(path.rfind('/'), 1));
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
