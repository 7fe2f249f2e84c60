#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "pvisor/base/text.hpp"
#include "pvisor/os/files.hpp"

namespace pvisor::control {

enum class FileAccess : std::uint8_t {
  in_place,
  held,     ///< Writes go to an overlay, and wait for `pvisor apply`.
  cached,   ///< Writes go to an overlay, and are kept for the project's later runs.
  scratch,  ///< An empty folder of the run's own.
  devices,  ///< Devices can be written, but nothing can be made or removed.
  read_only,
  hidden,
};
constexpr auto names_of(FileAccess /*tag*/) {
  return spellings("in_place", "held", "cached", "scratch", "devices", "read_only", "hidden");
}
constexpr bool is_overlaid(FileAccess access) {
  return access == FileAccess::held || access == FileAccess::cached;
}

/// One overlayfs mount. It serves the held and cached paths below its root that no deeper overlay serves.
struct Overlay {
  Path root;
  /// The kernel won't overlay a folder with a mount below it. Such a folder's files are copied instead, and
  /// each of its folders has a rule of its own.
  bool is_copied = false;
  Path upper;
  Path work;
  std::vector<Path> caches;  ///< What earlier runs kept below the root, newest first.
};

/// How the workload's files differ from the caller's. Mounts, Landlock rules, a VM's exports and a
/// container's volumes only render it. No path leads through a symbolic link.
struct FilePlan {
  /// The longest path that matches decides.
  PathMap<FileAccess> rules{{"/", FileAccess::in_place}};
  std::vector<Overlay> overlays;
  /// Files that are shown with other content. Unless they are overlaid, they are read-only.
  PathMap<std::string> replaced;
  /// Overlaid paths that seem not to exist.
  PathSet masked;
  /// Folders and links that can't be renamed or removed, since a guarded path is found through them.
  PathSet pinned;
  /// Held files in a folder that is written in place. Each is a mount, which gives way before the workload
  /// removes or replaces the file.
  PathSet covered_files;

  FileAccess access_at(PathText path) const;
  /// Those strictly below `path`.
  std::vector<std::pair<Path, FileAccess>> rules_below(const Path& path) const;
  const Overlay* overlay_at(const Path& path) const;
  bool is_confined() const { return rules.at("/") != FileAccess::in_place; }
};

}  // namespace pvisor::control
