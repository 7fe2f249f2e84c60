#pragma once

#include "pvisor/sandbox/vm/machine.hpp"

namespace pvisor::sandbox {

/// Starts it on the shared export, and returns the socket for QEMU. `log` takes its messages.
Fd start_virtiofsd(const control::VmSpec& vm, const Fd& log);

}  // namespace pvisor::sandbox
