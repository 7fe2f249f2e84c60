#pragma once

#include "pvisor/control/file_plan.hpp"

namespace pvisor::launcher {

/// Adds the overlays that serve the held and cached paths at and below `roots`. What can't be overlaid, such
/// as a network mount, becomes read-only.
void add_overlays(control::FilePlan& plan, const PathSet& roots);

}  // namespace pvisor::launcher
