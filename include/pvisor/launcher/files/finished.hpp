#pragma once

#include "pvisor/launcher/held/changes.hpp"
#include "pvisor/launcher/held/store.hpp"

/// The held changes of runs that have ended.
namespace pvisor::launcher {

/// What held changes and caches belong to: the project of the current directory, or else that directory.
Path current_project();

/// Does what their launchers would have done at the end, and says what that held. Returns the folders of all
/// finished runs that hold changes, newest first.
std::vector<held::RunFolder> settle_killed_runs();

/// Nothing if it holds none. The caller has locked the folder.
std::optional<held::Changes> changes_in(const held::RunFolder& folder);

/// Names the first few, and the commands for them.
void announce_held(const held::Changes& changes, std::string_view run_id);

}  // namespace pvisor::launcher
