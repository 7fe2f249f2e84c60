#pragma once

#include "pvisor/vm/machine.hpp"

namespace pvisor::vm {

/// The shared paths in the order of their export: outer ones first.
std::vector<Path> shared_paths(const Machine& machine);
/// In a session of its own. `port` leads to the guest's init, and `log` takes QEMU's and the kernel's
/// messages.
void start_qemu(const Machine& machine, const Fd& port, const Fd& log);

}  // namespace pvisor::vm
