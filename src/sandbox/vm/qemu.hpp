#pragma once

#include "pvisor/sandbox/vm/machine.hpp"

namespace pvisor::sandbox {

/// QEMU's ends of what leads to the console.
struct ConsoleLinks {
  Fd messages;
  Fd connections;
  Fd log;  ///< Takes QEMU's and the kernel's messages.
};

/// In a session of its own.
void start_qemu(const control::VmSpec& vm, const VmDescriptors& descriptors, ConsoleLinks console);

}  // namespace pvisor::sandbox
