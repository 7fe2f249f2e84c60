#pragma once

#include "pvisor/launcher/held/changes.hpp"

namespace pvisor::launcher {

/// Marks the held changes that would run later: those at or below `places`, and git's own by their content.
void mark_run_later(held::Changes& changes, const std::vector<Path>& places);

/// By its name: a folder of hooks, or of an agent's or an editor's settings, or one inside those.
bool is_folder_that_runs_later(const Path& folder);

}  // namespace pvisor::launcher
