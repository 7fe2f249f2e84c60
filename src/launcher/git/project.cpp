#include "pvisor/launcher/git/project.hpp"

#include <unistd.h>

#include "pvisor/launcher/config/file_lists.hpp"
#include "pvisor/launcher/git/config.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/tree/tree.hpp"

namespace pvisor::launcher::git {
namespace {

/// A workload can write any .git file, so where it leads counts only if that place names this work tree.
void follow_git_file(Project& project) {
  const Path file = project.root / ".git";
  const Path folder = target_of(file, read_small_file(file));
  const std::string back = read_small_file(folder / "gitdir");
  if (!back.empty() && folder.parent_path().filename() == "worktrees" &&
      target_of(folder / "gitdir", back) == file) {
    project.git_folder = folder;
    project.common_folder = folder.parent_path().parent_path();
  }
  for (const ConfigEntry& entry : read_config(folder / "config")) {  // As a submodule's has.
    if (entry.key == "core.worktree" && target_of(folder / "config", entry.value) == project.root)
      project.git_folder = project.common_folder = folder;
  }
  if (project.common_folder && !(tree::stamp_of(*project.common_folder / "HEAD") &&
                                 tree::stamp_of(*project.common_folder / "objects")))
    project = {project.root};
}

void add_named_paths(const Path& file, const Path& work_tree, unsigned depth, std::vector<Path>& paths) {
  for (const ConfigEntry& entry : read_config(file)) {
    const bool includes = matches_any({"include.path", "includeif.*.path"}, entry.key);
    if ((!includes && entry.key != "core.hookspath") || entry.value.empty()) continue;
    const Path path =
        (entry.value.starts_with("~/") ? places::home() / entry.value.substr(2)
                                       : (includes ? file.parent_path() : work_tree) / entry.value)
            .lexically_normal();
    if (contains(paths, path)) continue;
    paths.push_back(path.has_filename() ? path : path.parent_path());
    if (includes && depth < 10) add_named_paths(path, work_tree, depth + 1, paths);
  }
}

}  // namespace

std::vector<Path> Project::folders() const {
  if (common_folder && !is_within(*common_folder, root)) return {root, *common_folder};
  return {root};
}

std::optional<Project> find_project(const Path& workspace, const Path& home) {
  if (is_within(home, workspace)) return std::nullopt;
  for (Path folder = workspace; !is_within(home, folder); folder = folder.parent_path()) {
    // Anybody can make /tmp/.git.
    if (folder != workspace && (tree::stamp_of(folder).mode & S_ISVTX) != 0) break;
    const tree::Stamp git = tree::stamp_of(folder / ".git");
    if (!git) continue;
    Project project{folder};
    if (git.is_folder()) project.git_folder = project.common_folder = folder / ".git";
    if (S_ISREG(git.mode)) follow_git_file(project);
    if (project.common_folder && is_within(home, *project.common_folder)) return Project{folder};
    return project;
  }
  return Project{workspace};
}

std::vector<Path> paths_named_by_config(const Path& git_folder, const Path& work_tree) {
  std::vector<Path> files = file_lists().expand({"/etc/gitconfig", "~/.gitconfig", "~/.config/git/config"});
  files.insert(files.end(), {git_folder / "config", git_folder / "config.worktree"});
  std::vector<Path> paths;
  for (const Path& file : files) add_named_paths(file, work_tree, 0, paths);
  return paths;
}

}  // namespace pvisor::launcher::git
