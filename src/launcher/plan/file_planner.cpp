#include "pvisor/launcher/plan/file_planner.hpp"

#include <unistd.h>

#include "overlays.hpp"
#include "planner.hpp"

namespace pvisor::launcher {
namespace {

using record::FileMode;

FileMode mode_for(const Settings& settings, const Renderer& renderer) {
  const FileMode mode =
      settings.file_mode.value_or(renderer.is_cooperative ? FileMode::open : FileMode::confined);
  if ((mode != FileMode::open && renderer.is_cooperative) ||
      (mode == FileMode::staged && renderer.tool != Renderer::Tool::overlays)) {
    throw failure("--files {} cannot hold here, since {}", name_of(mode), renderer.limit)
        .with_remedy("leave it out, or see `pvisor doctor`");
  }
  return mode;
}

}  // namespace

FilePlanner::FilePlanner(const FileRequest& request, const Renderer& renderer)
    : request_(request),
      settings_(request.settings),
      renderer_(renderer),
      mode_(mode_for(settings_, renderer)) {}

PlannedFiles FilePlanner::plan() && {
  out_.record.mode = mode_;
  if (request_.project) project_folders_ = request_.project->folders();
  if (mode_ != FileMode::open) add_regions();
  add_writable();
  if (mode_ != FileMode::open && renderer_.tool == Tool::overlays && renderer_.view != View::shared_only)
    add_caches();
  add_named("--protect", settings_.protect, read_only);
  add_named("--hide", settings_.hide, hidden);
  choose_shared();
  if (renderer_.has_mounts() || mode_ != FileMode::open) {
    add_own_state();
    add_startup_files();
    add_project_files();
  }
  if (mode_ != FileMode::open) add_secrets();
  add_allowed_sockets();
  add_secret_sources();
  if (plan_.access_at(request_.workspace) == hidden) {
    throw failure("the current directory, {}, is hidden from the workload", request_.workspace.native())
        .with_remedy("run from another");
  }
  if (renderer_.tool == Tool::overlays) add_overlays(plan_, overlay_roots());
  add_pins();
  return std::move(out_);
}

std::optional<Path> FilePlanner::planted_link_to(const Path& path) {
  if (mode_ == FileMode::open || resolve(path).path == path) return std::nullopt;
  const PathSet to_home = names_on_the_way(places::home());
  for (const Path& name : names_on_the_way(path)) {
    const bool could_be_written =
        lies_in_any(name, project_folders_) || (is_in_place(name.parent_path()) && !is_within(name, "/proc"));
    if (could_be_written && !to_home.contains(name) && std::filesystem::is_symlink(name)) return name;
  }
  return std::nullopt;
}

Path FilePlanner::resolve_to_open_up(std::string_view flag, const Path& path) {
  if (const auto link = planted_link_to(path)) {
    throw failure("{} {}: a workload could have made the link {}", flag, path.native(), link->native())
        .with_remedy("if you mean {}, name that", resolve(path).path);
  }
  return resolve(path).path;
}

void FilePlanner::require_usable(std::string_view flag, const Path& path) {
  if (access(path.c_str(), F_OK) < 0)
    throw failure("{} {}: {}", flag, path.native(), error_text(errno))
        .with_remedy("name a file or folder that is there");
  if (resolve(path).path == "/")
    throw failure("{} cannot take the root folder", flag).with_remedy("name folders in it");
}

void FilePlanner::restrict_to(const Path& real, FileAccess access, const Path& named) {
  if (const FileAccess now = plan_.access_at(real);
      now == hidden || now == scratch || now == access || !is_seen(real))
    return;
  plan_.rules[real] = access;
  guarded_.push_back(named);
}

bool FilePlanner::is_seen(PathText path) const {
  return renderer_.view != View::shared_only || out_.shared.empty() || lies_in_any(path, out_.shared);
}

bool FilePlanner::is_beyond_landlock(const Path& real) const {
  return !renderer_.has_mounts() && is_in_place(real) && lies_in_any(real, project_folders_);
}

PathSet FilePlanner::overlay_roots() const {
  PathSet roots = roots_;
  std::erase_if(roots, [&](const Path& root) { return !plan_.rules.contains(root); });
  return roots;
}

PlannedFiles plan_files(const FileRequest& request, const Renderer& renderer) {
  return FilePlanner(request, renderer).plan();
}

Path place_of(const Preset& preset, const SignInFile& sign_in) {
  const Path usual = places::home() / sign_in.file.substr(2);
  const auto folder = places::variable(preset.folder_variable.c_str());
  return folder ? std::filesystem::absolute(*folder) / usual.filename() : usual;
}

}  // namespace pvisor::launcher
