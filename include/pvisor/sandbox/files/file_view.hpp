#pragma once

#include <map>
#include <set>

#include "pvisor/base/text.hpp"
#include "pvisor/control/file_plan.hpp"
#include "pvisor/os/files.hpp"

namespace pvisor::sandbox {

/// The first step in a new mount namespace: the system's own folders.
void mount_system_view();

/// Applies a plan in a new mount namespace, and keeps it applied.
class FileView {
 public:
  explicit FileView(control::FilePlan plan);

  /// A folder that the workload can't reach.
  Path staging_dir() const { return path_of(staging_dir_); }

  /// A mount is lost when its file is replaced from another namespace, as a VPN does with resolv.conf. This
  /// puts those back, and returns the hidden and read-only paths among them.
  std::vector<Path> restore();

 private:
  void pin(const std::set<Path>& names);
  void protect_again(const Path& path);
  void hide(const Path& path);
  void replace(const Path& path, const std::string& content);

  control::FilePlan plan_;
  Fd staging_dir_;
  unsigned files_made_ = 0;
  std::map<Path, Path> links_;  // On the way to a guarded path, each with its target.
};

}  // namespace pvisor::sandbox
