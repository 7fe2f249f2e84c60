#pragma once

#include "pvisor/control/file_plan.hpp"
#include "pvisor/launcher/config/settings.hpp"

namespace pvisor::launcher {

/// What the workload may not read or change: pvisor's own state, files that run later outside, and what the
/// user named. It makes pvisor's own folders, so that the workload can't.
control::FilePlan plan_guarded_files(const Settings& settings, const Path& workspace);

}  // namespace pvisor::launcher
