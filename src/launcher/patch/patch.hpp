#pragma once

#include "pvisor/launcher/held/changes.hpp"

namespace pvisor::launcher {

/// Prints them as git would, with paths from the project's root. What a patch can't express is said in lines
/// that start with #, which `git apply` passes over.
void print_patch(const held::Changes& changes, const std::vector<const held::Change*>& chosen);

}  // namespace pvisor::launcher
