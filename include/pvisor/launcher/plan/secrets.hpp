#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "pvisor/launcher/git/project.hpp"
#include "pvisor/os/files.hpp"

namespace pvisor::launcher {

bool is_secret_variable(const std::string& name);
/// Those in a .ssh folder under any name, and those that its config names.
std::vector<Path> find_ssh_keys(const Path& folder);
/// A file of settings with its tokens and passwords left out. Its name tells its format.
std::string without_secrets(const Path& name, const std::string& content);

/// Its files named .env and the like, down to its folders' folders. Templates are left out. One that git
/// tracks comes with what git has of it, which a workload can read anyway.
PathMap<std::optional<std::string>> find_env_files(const git::Project& project);

}  // namespace pvisor::launcher
