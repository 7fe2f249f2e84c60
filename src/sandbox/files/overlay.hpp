#pragma once

#include "pvisor/control/file_plan.hpp"

namespace pvisor::sandbox {

/// Mounts `overlay` of the folder `real` somewhere below `place`, which it makes, and returns where. From the
/// top, its layers are the run's writes, the project's caches, the masks over secrets, and the real folder.
Path mount_overlay(const control::FilePlan& plan, const control::Overlay& overlay, const Fd& real,
                   const Path& place);

}  // namespace pvisor::sandbox
