#pragma once

#include "pvisor/control/file_plan.hpp"

namespace pvisor::sandbox {

/// Renders a plan as Landlock rules, for a sandbox with no mounts of its own, and puts this process under
/// them.
void enter_landlock_domain(const control::FilePlan& plan);

}  // namespace pvisor::sandbox
