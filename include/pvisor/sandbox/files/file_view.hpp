#pragma once

#include <map>
#include <set>

#include "pvisor/control/file_plan.hpp"

namespace pvisor::sandbox {

/// The first step in a new mount namespace: the system's own folders.
void mount_system_view();

/// Renders a plan as a new root, moves into it, and keeps it in force.
///
/// The new root is mounted on top of the host's. No path leads to what lies beneath, and mountinfo does not
/// list it, so our own mounts are kept there.
class FileView {
 public:
  explicit FileView(control::FilePlan plan);

  /// The root as the caller sees it.
  int host_root() const { return host_.get(); }
  /// A mount is lost when its file is replaced from another namespace, as a VPN does with resolv.conf. This
  /// puts those back, and returns the guarded paths among them.
  std::vector<Path> restore();
  /// Takes the mount off one of the plan's covered files.
  void uncover(const Path& path);
  /// `source` is a path of the host's.
  void cover(const Path& path, const Path& source);

 private:
  void forget_what_has_gone();
  void render(const Path& path, control::FileAccess access);
  void pin(const Path& name);
  void hide(const Path& path);
  void replace(const Path& path, const std::string& content);
  Fd on_host(const Path& path) const;

  control::FilePlan plan_;
  Fd host_;
  Fd staging_dir_;
  PathMap<Path> overlays_;  // Where each is mounted, by its root.
  unsigned files_made_ = 0;
  PathSet guards_;       // The mounts that keep something from being read or written in place.
  PathMap<Path> links_;  // On the way to a guarded path, each with its target.
};

}  // namespace pvisor::sandbox
