#pragma once

#include <optional>

#include "pvisor/os/files.hpp"

namespace pvisor::launcher {

/// What this host has to boot a VM with.
struct VmHost {
  Path qemu;
  bool has_kvm = false;
  std::string kernel_version;
  Path modules;
  std::optional<Path> virtiofsd;  ///< Only if the kernel and the limit on descriptors allow it.
  std::uint32_t most_inodes = 0;  ///< That it can have open.
  // Open, since the cache that they are in is hidden inside the sandbox.
  Fd kernel;
  Fd initramfs;
};

/// Finds QEMU in the folders of `search`, and a kernel, and fills the cache if need be. An error names the
/// package to install.
VmHost find_vm_host(const std::optional<Path>& kernel_image, const std::string& search);

}  // namespace pvisor::launcher
