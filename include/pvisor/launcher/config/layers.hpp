#pragma once

#include "pvisor/os/files.hpp"
#include "pvisor/policy/rule.hpp"

/// The policy files, which can only narrow a run.
namespace pvisor::launcher {

/// `workspace` and the folders above it, up to the root of its repository. Outside one, `workspace` alone.
std::vector<Path> workspace_folders(const Path& workspace);
/// The system's, the user's and the workspace's, whether they exist or not.
std::vector<Path> layer_files(const Path& workspace);
std::vector<policy::Layer> load_layers(const Path& workspace);

}  // namespace pvisor::launcher
