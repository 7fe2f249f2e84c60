#pragma once

#include "pvisor/control/file_plan.hpp"

namespace pvisor::launcher::held {

/// What a project's runs have cached. Each run adds a generation, which mirrors the paths from the root. A
/// generation is a lower layer of later runs' overlays, so it is merged into the one before only while no run
/// has either.
class ProjectCaches {
 public:
  explicit ProjectCaches(Path folder) : folder_(std::move(folder)) {}

  const Path& folder() const { return folder_; }
  /// Newest first. They stay as they are until this object goes.
  std::vector<Path> use_generations();
  /// For tools that are pointed at it where there are no overlays. It is made, and kept likewise.
  Path use_direct_folder(const Path& project);
  /// Moves the cached paths out of a finished run's overlays. `spare` is a name to collect them under.
  void add_generation(const control::FilePlan& plan, const Path& spare, const Path& project) const;

  /// The project whose they are.
  Path project() const;
  /// False if a run has them.
  bool remove(bool dry_run) const;

 private:
  void create(const Path& project) const;
  void merge_unused(const Fd& folder) const;

  Path folder_;
  std::vector<Fd> in_use_;
};

}  // namespace pvisor::launcher::held
