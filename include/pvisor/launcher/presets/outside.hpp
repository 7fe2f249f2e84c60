#pragma once

#include "pvisor/launcher/config/links.hpp"
#include "pvisor/os/process.hpp"

/// For commands of the user's that run outside the sandbox: a preset's script, and a secret's source.
namespace pvisor::launcher {

/// Runs it from the root folder, with none of `places` in any list of folders that a program or a setting is
/// loaded from. Its standard error is dropped.
Output run_outside(const Strings& command, const std::vector<Path>& places);

}  // namespace pvisor::launcher
