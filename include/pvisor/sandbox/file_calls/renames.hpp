#pragma once

#include <seccomp.h>

#include <array>
#include <functional>
#include <map>
#include <set>

#include "pvisor/sandbox/supervisor/system_call.hpp"

namespace pvisor::sandbox {

inline constexpr std::array rename_calls{SCMP_SYS(rename), SCMP_SYS(renameat), SCMP_SYS(renameat2)};

/// Clears the way for the renames and unlinks that our mounts would make fail. The kernel then makes the call
/// itself, so nothing here grants anything.
///
/// Overlayfs won't rename a folder of a lower layer, so that is copied up first. A covered file is a mount
/// point, so the call waits until the launcher watches the file and the mount is gone.
class Renames {
 public:
  Renames(PathSet covered_files, std::function<void(const Path&)> ask_to_uncover)
      : covered_(std::move(covered_files)), ask_to_uncover_(std::move(ask_to_uncover)) {}

  /// False if the call is neither a rename nor an unlink.
  bool take(const SystemCall& call);
  void on_uncovered(const Path& path);
  void on_covered(const Path& path) { covered_.insert(path); }

 private:
  /// A name in a folder, as a call gives it.
  struct Operand {
    int folder;
    std::string path;
  };

  std::optional<Path> covered_file_at(const SystemCall& call, const Operand& operand) const;

  PathSet covered_;
  std::function<void(const Path&)> ask_to_uncover_;
  std::multimap<Path, SystemCall> waiting_;
};

}  // namespace pvisor::sandbox
