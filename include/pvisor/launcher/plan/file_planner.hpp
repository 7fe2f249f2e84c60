#pragma once

#include "pvisor/control/file_plan.hpp"
#include "pvisor/launcher/config/settings.hpp"
#include "pvisor/launcher/git/project.hpp"
#include "pvisor/launcher/presets/presets.hpp"

namespace pvisor::launcher {

/// What will render a plan, and so what the plan may ask for.
struct Renderer {
  enum class Tool { overlays, mounts, landlock, nothing };
  /// What the workload sees of the host.
  enum class View { all, all_from_a_vm, shared_only };

  Tool tool = Tool::overlays;
  View view = View::all;
  bool is_cooperative = false;
  /// For the user, where the tool is not overlays: "the seccomp broker has no mounts".
  std::string limit;

  bool has_mounts() const { return tool == Tool::overlays || tool == Tool::mounts; }
};

struct FileRequest {
  const Settings& settings;
  const std::vector<Preset>& presets;
  Path workspace;
  std::optional<git::Project> project;
  /// The project's own and its submodules', as far as they are known.
  std::vector<Path> git_folders;
  /// Of ours, for the workload to read, if there is one.
  Path trust_folder;
};

struct PlannedFiles {
  /// Its overlays still lack their folders.
  control::FilePlan plan;
  /// With the mode, the gaps and what only the planner knows. `describe` adds the rest.
  record::Files record;
  /// What a VM or a container is given to write in.
  std::vector<Path> shared;
  /// What runs later and is not git's own, whether it exists or not.
  std::vector<Path> run_later;
  /// Hidden, or shown without a token.
  std::vector<Path> secrets;
  /// Files that could not be replaced, each with what its tool is to be pointed at instead.
  PathMap<std::string> copies;
};

/// It reads the filesystem, and changes nothing but to make pvisor's own folders, so that the workload can't.
/// Throws if the user asked for something that `renderer` can't do.
PlannedFiles plan_files(const FileRequest& request, const Renderer& renderer);

/// The record's `files`.
record::Files describe(const PlannedFiles& planned);

/// Where a preset's tool will look for a sign-in file.
Path place_of(const Preset& preset, const SignInFile& sign_in);

}  // namespace pvisor::launcher
