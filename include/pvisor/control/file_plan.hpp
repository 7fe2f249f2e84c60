#pragma once

#include <map>

#include "pvisor/os/files.hpp"

namespace pvisor::control {

/// How the workload's files differ from the caller's. Every path is absolute, and exists.
struct FilePlan {
  /// An existing folder that is hidden, and below whose cover our own mounts are kept.
  Path staging_dir;
  std::vector<Path> hidden;
  std::vector<Path> read_only;
  /// Writable, although inside something that is read-only.
  std::vector<Path> writable;
  /// Files that are shown with other content.
  std::map<Path, std::string> replaced;
};

}  // namespace pvisor::control
