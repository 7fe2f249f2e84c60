#include <unistd.h>

#include "planner.hpp"
#include "pvisor/launcher/config/layers.hpp"

namespace pvisor::launcher {

void FilePlanner::add_own_state() {
  make_private_directories(places::runs());
  std::vector<Path> folders{places::runs(), places::cache()};
  if (const auto socket = places::control_socket()) folders.push_back(socket->parent_path());
  for (const Path& folder : folders) {
    try {
      make_private_directories(folder);
    } catch (const Error&) {
      continue;  // Then neither can the workload.
    }
    const Path real = std::filesystem::canonical(folder);
    if (folder == places::runs() && is_within(request_.workspace, real))
      throw failure("{} holds the records and the current directory", folder.native())
          .with_remedy("set PVISOR_RUN_HOME to a folder of its own");
    if (is_beyond_landlock(real) && folder == places::cache()) {
      out_.record.gaps["own_programs"] =
          "What pvisor boots a VM from is kept in the project, where the workload can change it.";
      continue;
    }
    if (is_beyond_landlock(real))
      throw failure("{} is pvisor's own and lies in the project, where it cannot be hidden, since {}",
                    folder.native(), renderer_.limit)
          .with_remedy("keep it elsewhere, or add --files open");
    restrict_to(real, hidden, folder);
  }
  resolver_ = {};  // Some of those are new.
  // What the next run will read or execute.
  for (const char* name : {"bin/pvisor", "bin/pvisord", "lib/pvisor", "share/pvisor"}) {
    const Path path = places::installed(name);
    if (renderer_.has_mounts() || access(path.c_str(), W_OK) == 0) protect(path);
  }
  for (const Path& layer : layer_files(request_.workspace)) {
    guard_later(layer.parent_path());
    if (S_ISLNK(tree::stamp_of(layer).mode)) guard_later(layer);
  }
  const Path own = places::user_config() / "pvisor";
  std::vector<Path> defaults = expand_glob(own / "presets/*");
  defaults.insert(defaults.end(), {own / "config.toml", own / "presets"});
  for (const Path& path : defaults) {
    if (S_ISLNK(tree::stamp_of(path).mode)) guard_later(path);
  }
  for (const Path& file : settings_.config_files) {
    if (S_ISREG(resolve(file).stamp.mode) && !is_within(file, "/dev")) guard_later(file);
  }
}

bool FilePlanner::may_guard(const Path& real) const {
  return real != "/" && !is_within(real, "/proc") && !is_within(real, "/dev") && !writable_.contains(real) &&
         !is_within(request_.workspace, real);
}

void FilePlanner::protect(const Path& path) {
  const auto& found = resolve(path);
  if (!found.stamp || !may_guard(found.path)) return;
  if (is_beyond_landlock(found.path)) {
    out_.record.gaps["own_programs"] =
        "pvisor itself is installed in the project, where the workload can change it.";
  } else if (is_in_place(found.path)) {
    restrict_to(found.path, read_only, path);
  } else {
    guarded_.push_back(path);
  }
}

void FilePlanner::guard_later(const Path& path) {
  const auto& found = resolve(path);
  const Path real = found.path;
  if (!may_guard(real)) return;
  const bool is_in_project = lies_in_any(real, project_folders_);
  if (mode_ != FileMode::open && (is_in_project || is_in_place(real))) out_.run_later.push_back(real);
  if (mode_ != FileMode::open && real != path) {
    for (const Path& name : names_on_the_way(path)) {
      if (S_ISLNK(tree::stamp_of(name).mode) &&
          (lies_in_any(name, project_folders_) || !renderer_.has_mounts()))
        out_.run_later.push_back(name);
    }
  }
  if (!found.stamp || !renderer_.has_mounts()) return;
  if (mode_ == FileMode::open || !is_in_project || !is_in_place(real)) return protect(path);
  if (renderer_.tool == Tool::overlays) {
    restrict_to(real, held, path);
    if (!found.stamp.is_folder()) plan_.covered_files.insert(real);
  } else if (contains(request_.git_folders, real.parent_path())) {
    protect(path);  // Any other may have to change with a checkout.
  }
}

void FilePlanner::add_startup_files() {
  for (const Path& path : lists_.expand(lists_.startup)) {
    const auto& found = resolve(path);
    if (is_in_place(found.path) || (found.stamp && found.path != path)) guard_later(path);
  }
}

void FilePlanner::add_project_files() {
  std::vector<Path> work_trees =
      mode_ == FileMode::open ? workspace_folders(request_.workspace) : std::vector<Path>();
  if (request_.project) work_trees.push_back(request_.project->root);
  std::vector<Path> git_folders = request_.git_folders;
  for (const Path& folder : work_trees) {
    const tree::Stamp git = tree::stamp_of(folder / ".git");
    if (git.is_folder()) git_folders.push_back(folder / ".git");
    if (git && !git.is_folder()) protect_if_mounts(folder / ".git");
    if (git.is_folder()) guarded_.push_back(folder / ".git");
  }
  for (const Path& folder : writable_) {
    if (tree::stamp_of(folder / ".git").is_folder()) git_folders.push_back(folder / ".git");
  }
  for (const Path& folder : git_folders) {
    if (resolve(folder / "hooks").stamp) guard_later(folder / "hooks");
    for (const tree::Entry& hook : tree::list(tree::open_folder(folder / "hooks"))) {
      if (hook.type == DT_LNK && mode_ != FileMode::open) guard_later(folder / "hooks" / hook.name);
    }
  }
  if (!request_.project || mode_ == FileMode::open) return;
  const git::Project& project = *request_.project;
  for (const std::string& name : lists_.in_project) {
    guard_later(project.root / name);
    if (request_.workspace != project.root)
      guard_later(request_.workspace / name);  // An agent reads these too.
  }
  for (const std::string& name : lists_.in_project_except) {
    if (tree::stamp_of(project.root / name).is_folder() &&
        resolve(project.root / name).path == project.root / name && is_in_place(project.root) &&
        plan_.access_at(project.root / name) == held)
      plan_.rules[project.root / name] = in_place;
  }
  for (const Path& path :
       git::paths_named_by_config(project.common_folder.value_or(project.root / ".git"), project.root))
    guard_later(path);
}

void FilePlanner::protect_if_mounts(const Path& path) {
  if (renderer_.has_mounts() && !S_ISLNK(tree::stamp_of(path).mode)) protect(path);
}

void FilePlanner::add_pins() {
  if (!renderer_.has_mounts()) return;
  PathSet names;
  for (const Path& path : guarded_) names.merge(names_on_the_way(path));
  for (const Path& name : names) {
    const Path folder = name.parent_path();
    struct stat status {};
    const bool can_change = access(folder.c_str(), W_OK) == 0 ||
                            (stat(folder.c_str(), &status) == 0 && status.st_uid == geteuid());
    // A rule's own mount pins it.
    if (can_change && is_in_place(folder) && !plan_.rules.contains(name) && !plan_.replaced.contains(name))
      plan_.pinned.insert(name);
  }
}

}  // namespace pvisor::launcher
