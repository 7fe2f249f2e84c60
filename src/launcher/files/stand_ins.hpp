#pragma once

#include "pvisor/launcher/held/caches.hpp"
#include "pvisor/launcher/plan/file_planner.hpp"
#include "state.hpp"

namespace pvisor::launcher {

/// Where home can't be written, this makes folders and files that can be, adds them to the plan, and returns
/// the variables that point tools at them. `own` is a folder for those that end with the run.
Strings make_stand_ins(const FileRequest& request, PlannedFiles& planned, FileState& state,
                       held::ProjectCaches& caches, const Path& own);

/// pnpm can't link from an overlaid store into the project, so it would start a store there, and would then
/// reinstall all when next run outside. This names its usual one.
void keep_pnpm_store(const Path& project, PlannedFiles& planned, Strings& variables);

}  // namespace pvisor::launcher
