#pragma once

#include "pvisor/launcher/config/links.hpp"
#include "pvisor/os/process.hpp"

/// For programs that run outside the sandbox: a preset's script, a secret's source, Podman and QEMU. `places`
/// are where an earlier workload may have left files.
namespace pvisor::launcher {

/// $PATH without them.
std::string path_outside(const std::vector<Path>& places);
/// With none of them in any list of folders that a program or a setting is loaded from.
Strings environment_outside(Strings environment, const std::vector<Path>& places);
/// Runs it from the root folder, in such an environment. Its standard error is dropped.
Output run_outside(const Strings& command, const std::vector<Path>& places);

}  // namespace pvisor::launcher
