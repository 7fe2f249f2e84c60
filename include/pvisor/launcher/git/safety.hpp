#pragma once

#include <functional>

#include "pvisor/launcher/git/config.hpp"

/// Which of git's files and keys can make it run a program, or send it to a folder that nobody checks.
namespace pvisor::launcher::git {

/// Whether the files at a path are among those that we check.
using IsChecked = std::function<bool(const Path&)>;

inline bool is_config_name(std::string_view name) { return name == "config" || name == "config.worktree"; }
/// `has` says whether the folder has an entry of that name. This errs towards yes, so that a folder can't be
/// prepared in one run and completed in the next.
bool is_git_folder(const std::string& path, const std::function<bool(const char*)>& has);

/// The entries of the config file `file` that are neither safe nor among `known`.
std::vector<ConfigEntry> unsafe_entries(const Path& file, std::string_view text,
                                        const std::vector<ConfigEntry>& known, const IsChecked& is_checked);
/// For a plain file that runs later by its place alone. `content` is called only if it matters.
bool is_harmless_file(const Path& file, const std::function<std::string()>& content,
                      const IsChecked& is_checked);

}  // namespace pvisor::launcher::git
