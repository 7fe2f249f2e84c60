#pragma once

#include "pvisor/launcher/guard/guard.hpp"
#include "pvisor/launcher/held/changes.hpp"
#include "sign_in.hpp"

namespace pvisor::launcher {

/// All that is needed to finish with a run's files. It is saved in the run's folder, so that the next command
/// can do that if the launcher is killed.
struct FileState {
  Path project;  ///< Or else the current directory.
  /// Only its rules, and its overlays' roots and upper folders.
  control::FilePlan plan;
  std::vector<Path> run_later;
  std::vector<Path> secrets;
  Baseline baseline;
  std::vector<SignIn> sign_ins;
  std::string temporary;  ///< A folder to remove.

  void save(const Path& folder) const;
  /// Nothing if there is none in `folder`.
  static std::optional<FileState> load(const Path& folder);
};

struct Settled {
  held::Changes changes;
  /// What could not be done, for the user.
  Strings failures;
};

/// Once the workload has ended: checks what runs later, keeps the caches, and lists what is held. If nothing
/// is, it removes `folder`. The caller has locked that.
Settled settle(FileState& state, const Path& folder);

}  // namespace pvisor::launcher
