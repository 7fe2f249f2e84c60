#pragma once

#include <optional>
#include <vector>

#include "pvisor/os/files.hpp"

namespace pvisor::launcher::git {

/// What a run may write in place: the work tree that holds the current directory, or else that directory.
struct Project {
  Path root;
  /// Where `root`/.git is, or leads if it is a file that the folder links back to.
  std::optional<Path> git_folder;
  /// The same, but for a linked worktree, where it is the main one's.
  std::optional<Path> common_folder;

  /// The root, and the common folder if that lies outside it.
  std::vector<Path> folders() const;
};

/// Nothing where that would be home or above. Both paths must be free of links.
std::optional<Project> find_project(const Path& workspace, const Path& home);

/// What the config of the project and of the user names that git will run or read: folders of hooks, and
/// included files.
std::vector<Path> paths_named_by_config(const Path& git_folder, const Path& work_tree);

}  // namespace pvisor::launcher::git
