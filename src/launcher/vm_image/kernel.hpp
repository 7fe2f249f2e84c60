#pragma once

#include "pvisor/base/text.hpp"
#include "pvisor/os/files.hpp"

namespace pvisor::launcher {

struct Kernel {
  Path image;
  std::string version;
  std::vector<Path> modules;  ///< Those that the guest needs, in the order of loading.
  Path modules_folder;
  bool has_virtiofs = false;
};

/// The one named, or else the one installed with pvisor, or else the system's newest that will do.
Kernel find_kernel(const std::optional<Path>& named);
/// The image uncompressed, if it can boot that way. Under emulation, that saves half of the start.
std::string bootable_image(const Kernel& kernel);

}  // namespace pvisor::launcher
