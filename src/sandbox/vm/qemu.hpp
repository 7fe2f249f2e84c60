#pragma once

#include "pvisor/sandbox/vm/machine.hpp"

namespace pvisor::sandbox {

/// In a session of its own. `port` leads to the guest's init, and `log` takes QEMU's and the kernel's
/// messages.
void start_qemu(const control::VmSpec& vm, const VmDescriptors& descriptors, const Fd& port, const Fd& log);

}  // namespace pvisor::sandbox
