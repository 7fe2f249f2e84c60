#pragma once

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

/// Its files named .env and the like, down to its folders' folders. Templates are left out, and so is what
/// git tracks: that can be read from the history anyway, and git would fail on it.
std::vector<Path> find_env_files(const git::Project& project);

}  // namespace pvisor::launcher
