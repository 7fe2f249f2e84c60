#include <unistd.h>

#include "planner.hpp"

namespace pvisor::launcher {

void FilePlanner::add_listed(const Strings& listed, FileAccess access) {
  for (const Path& path : lists_.expand(listed)) {
    const auto& found = resolve(path);
    if (!found.stamp || found.path == home_ || found.path == "/" || planted_link_to(path)) continue;
    plan_.rules[found.path] = access;
    if (access == held) roots_.insert(found.path);
  }
}

void FilePlanner::add_regions() {
  plan_.rules["/"] = read_only;
  const FileAccess own_work = mode_ == FileMode::staged ? held : in_place;
  // A VM's helpers need it, whatever the guest's root is.
  if (renderer_.has_mounts() &&
      (renderer_.view != View::shared_only || settings_.executor == ExecutorKind::vm))
    plan_.rules["/proc"] = in_place;
  if (renderer_.view != View::shared_only) {
    plan_.rules["/dev"] = devices;
    if (renderer_.view == View::all) add_listed(lists_.temporary, own_work);
    if (renderer_.view == View::all && renderer_.has_mounts()) add_listed(lists_.scratch, scratch);
    if (!renderer_.has_mounts()) {
      add_listed(lists_.scratch, hidden);
      add_listed({"/dev/shm"}, in_place);
    }
    if (home_ != "/" && resolve(home_).stamp) {
      plan_.rules[home_] = renderer_.tool == Tool::overlays ? held : read_only;
      guarded_.push_back(places::home());
      roots_.insert(home_);
    }
    add_listed(lists_.outputs, in_place);
  }
  for (const Path& folder : project_folders_) {
    plan_.rules[folder] = own_work;
    roots_.insert(folder);
  }
}

void FilePlanner::add_writable() {
  for (const Path& path : settings_.writable) {
    require_usable("--writable", path);
    const Path real = resolve_to_open_up("--writable", path);
    plan_.rules[real] = in_place;
    writable_.insert(real);
  }
}

void FilePlanner::add_caches() {
  Strings listed = lists_.caches;
  for (const Preset& preset : request_.presets)
    listed.insert(listed.end(), preset.caches.begin(), preset.caches.end());
  for (const Path& path : lists_.expand(listed)) {
    const auto& found = resolve(path);
    const FileAccess now = plan_.access_at(found.path);
    const bool is_elsewhere = now == read_only && found.stamp.is_folder() && found.path != "/" &&
                              access(found.path.c_str(), W_OK) == 0;
    const bool is_in_home =
        now == held && !plan_.rules.contains(found.path) && !lies_in_any(found.path, project_folders_);
    if (is_elsewhere || is_in_home) plan_.rules[found.path] = cached;
    if (is_elsewhere) roots_.insert(found.path);
  }
  for (const Path& path : lists_.expand(lists_.not_caches)) {
    if (plan_.access_at(resolve(path).path) == cached) plan_.rules[resolve(path).path] = held;
  }
}

void FilePlanner::add_named(std::string_view flag, const std::vector<NamedPath>& named, FileAccess access) {
  if (!named.empty() && !renderer_.has_mounts() && mode_ == FileMode::open) refuse(flag);
  for (const auto& [pattern, must_exist] : named) {
    if (must_exist && !is_glob(pattern)) require_usable(flag, pattern);
    for (const Path& path : expand_glob(pattern)) {
      if (!resolve(path).stamp) continue;
      require_usable(flag, path);
      const Path real = resolve(path).path;
      if (!renderer_.has_mounts() && is_in_place(real.parent_path()) &&
          (lies_in_any(real.parent_path(), project_folders_) || lies_in_any(real, writable_)))
        refuse(flag);
      for (const auto& rule : plan_.rules_below(real)) {
        if (!writable_.contains(rule.first) && !contains(project_folders_, rule.first))
          plan_.rules.erase(rule.first);
      }
      restrict_to(real, access, path);
    }
  }
}

void FilePlanner::refuse(std::string_view flag) const {
  throw failure("{} needs a mount namespace here, and {}", flag, renderer_.limit)
      .with_remedy("leave it out, or see `pvisor doctor`");
}

void FilePlanner::choose_shared() {
  if (renderer_.view == View::all) return;
  PathSet shared = writable_;
  if (mode_ == FileMode::open) shared.insert(request_.workspace);
  if (mode_ != FileMode::open) shared.insert(project_folders_.begin(), project_folders_.end());
  for (const auto& [path, access] : plan_.rules) {
    if (mode_ != FileMode::open && path != "/proc" && (access == in_place || is_overlaid(access)))
      shared.insert(path);
  }
  for (const Path& path : shared) {
    if (!lies_in_any(path, out_.shared)) out_.shared.push_back(path);
  }
}

void FilePlanner::add_allowed_sockets() {
  for (const Path& socket : settings_.allow_unix) {
    if (!renderer_.has_mounts() || !socket.is_absolute() || !S_ISSOCK(resolve(socket).stamp.mode)) continue;
    if (plan_.access_at(resolve(socket).path) == scratch) plan_.rules[resolve(socket).path] = read_only;
  }
}

}  // namespace pvisor::launcher
