#pragma once

#include "pvisor/sandbox/vm/machine.hpp"

namespace pvisor::sandbox {

/// The shared paths in the order of their export: outer ones first.
std::vector<Path> shared_paths(const Machine& machine);
}  // namespace pvisor::sandbox
