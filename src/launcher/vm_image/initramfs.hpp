#pragma once

#include "kernel.hpp"

namespace pvisor::launcher {

/// The guest's first files: our init, and the modules that it loads.
std::string build_initramfs(const Kernel& kernel, const Path& init);

}  // namespace pvisor::launcher
