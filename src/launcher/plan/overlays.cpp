#include "overlays.hpp"

#include <unistd.h>

#include "pvisor/launcher/plan/paths.hpp"

namespace pvisor::launcher {
namespace {

using control::FileAccess;

class OverlayPlanner {
 public:
  OverlayPlanner(control::FilePlan& plan, const PathSet& roots) : plan_(plan), roots_(roots) {}

  void add(const Path& root) {
    if (!serves_any(root)) return;
    if (const FileAccess access = plan_.access_at(root); is_overlaid(access)) plan_.rules[root] = access;
    plan_.overlays.push_back({root, has_mount_below(root)});
    if (!has_mount_below(root)) return;
    const Fd folder = tree::open_folder(root);
    for (const tree::Entry& entry : tree::list(folder)) {
      const Path path = root / entry.name;
      if (roots_.contains(path) || plan_.masked.contains(path) || !serves_any(path) || entry.type == DT_LNK)
        continue;
      if (entry.type == DT_DIR ? !can_overlay(path) : !take_room_for(path)) {
        make_read_only(path);
      } else if (entry.type == DT_DIR) {
        add(path);
      }
    }
  }

 private:
  bool serves_any(const Path& path) const {
    return is_overlaid(plan_.access_at(path)) ||
           std::ranges::any_of(plan_.rules_below(path),
                               [&](const auto& rule) { return is_served_from(rule, path); });
  }

  bool is_served_from(const std::pair<Path, FileAccess>& rule, const Path& path) const {
    return is_overlaid(rule.second) && std::ranges::none_of(roots_, [&](const Path& root) {
             return root != path && is_within(root, path) && is_within(rule.first, root);
           });
  }

  bool has_mount_below(const Path& path) const {
    const auto next = mounts_.upper_bound(path);
    return next != mounts_.end() && is_within(next->first, path);
  }

  bool can_overlay(const Path& folder) const {
    if (const auto mount = mounts_.find(folder); mount != mounts_.end() && !mount->second) return false;
    return access(folder.c_str(), R_OK | X_OK | (has_mount_below(folder) ? 0 : W_OK)) == 0;
  }

  /// The copies are made at every start, and live in memory.
  bool take_room_for(const Path& file) {
    const tree::Stamp stamp = mounts_.contains(file) ? tree::Stamp() : tree::stamp_of(file);
    const bool fits = S_ISREG(stamp.mode) && stamp.size <= std::min<std::int64_t>(room_, 4 << 20) &&
                      access(file.c_str(), R_OK | W_OK) == 0;
    room_ -= fits ? stamp.size : 0;
    return fits;
  }

  /// Its masks are lost with the overlay, so they become mounts.
  void make_read_only(const Path& path) {
    for (const auto& rule : plan_.rules_below(path)) {
      if (!is_served_from(rule, path)) continue;
      plan_.rules.erase(rule.first);
      if (!is_overlaid(plan_.access_at(path)) && tree::stamp_of(rule.first))
        plan_.rules[rule.first] = FileAccess::read_only;
    }
    if (is_overlaid(plan_.access_at(path))) plan_.rules[path] = FileAccess::read_only;
    std::erase_if(plan_.masked, [&](const Path& masked) {
      if (!is_within(masked, path) || is_overlaid(plan_.access_at(masked))) return false;
      if (tree::stamp_of(masked)) plan_.rules[masked] = FileAccess::hidden;
      return true;
    });
  }

  control::FilePlan& plan_;
  const PathSet& roots_;
  PathMap<bool> mounts_ = list_mounts();
  std::int64_t room_ = 16 << 20;
};

}  // namespace

void add_overlays(control::FilePlan& plan, const PathSet& roots) {
  OverlayPlanner planner(plan, roots);
  for (const Path& root : roots) planner.add(root);
}

}  // namespace pvisor::launcher
