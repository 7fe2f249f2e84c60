#include "stand_ins.hpp"

#include <unistd.h>

#include "pvisor/launcher/config/file_lists.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/os/process.hpp"

namespace pvisor::launcher {
namespace {

using control::FileAccess;

/// What the variable names, or would if it were set to its default.
Path place_named_by(const std::string& variable) {
  return file_lists().expand({file_lists().moved_by.at(variable)}).back();
}

bool is_writable(const PlannedFiles& planned, const Path& path) {
  std::error_code unknown;
  return planned.plan.access_at(std::filesystem::weakly_canonical(path, unknown)) == FileAccess::in_place;
}

void link_into(const Fd& folder, const Path& target) {
  std::ignore = symlinkat(target.c_str(), folder.get(), target.filename().c_str());
}

void redirect_caches(const PlannedFiles& planned, const Path& direct, Strings& variables) {
  const Fd top = tree::open_folder(direct);
  for (const auto& [variable, links] : file_lists().redirected) {
    const Path real = place_named_by(variable);
    if (is_writable(planned, real)) continue;
    set_variable(variables, variable, (direct / variable).native());
    for (const std::string& name : links) {
      if (!tree::stamp_of(real / name)) continue;
      mkdirat(top.get(), variable.c_str(), 0700);
      link_into(tree::open_folder(variable, top.get()), real / name);
    }
  }
}

/// A folder with copies of the sign-in files, the project's own histories, and links to all the user's else.
void redirect_sign_in(const Preset& preset, FileState& state, const Path& direct, const Path& own,
                      Strings& variables) {
  const Path real = place_named_by(preset.folder_variable);
  const Path place = own / preset.folder_variable;
  const Fd folder = tree::make_folders(place);
  for (SignIn& sign_in : state.sign_ins) {
    if (sign_in.preset != preset.name) continue;
    sign_in.copy = place / Path(sign_in.keys.file).filename();
    if (!sign_in.at_start.empty()) write_file(sign_in.copy, sign_in.at_start);
  }
  const Fd kept = tree::make_folders(direct / preset.folder_variable);
  for (const Path& cache : file_lists().expand(preset.caches)) {
    if (cache.parent_path() != real) continue;
    if (!cache.has_extension()) mkdirat(kept.get(), cache.filename().c_str(), 0700);
    link_into(folder, direct / preset.folder_variable / cache.filename());
  }
  for (const tree::Entry& entry : tree::list(tree::open_folder(std::filesystem::weakly_canonical(real))))
    link_into(folder, real / entry.name);
  set_variable(variables, preset.folder_variable, place.native());
}

/// In /tmp, since a socket's path must be short.
void redirect_temporary(PlannedFiles& planned, FileState& state, Strings& variables) {
  const Path usual = std::filesystem::weakly_canonical(places::variable("TMPDIR").value_or("/tmp"));
  Strings names;
  if (std::ranges::any_of(planned.plan.rules_below(usual),
                          [](const auto& rule) { return rule.second != FileAccess::in_place; })) {
    names.emplace_back("TMPDIR");
    planned.record.gaps["no_new_temporary_files"] = fmt::format(
        "Nothing new can be made directly in {}, since a hidden path lies below it. $TMPDIR names a folder "
        "where it can.",
        usual.native());
  }
  if (places::variable("XDG_RUNTIME_DIR")) names.emplace_back("XDG_RUNTIME_DIR");
  std::string folder = std::filesystem::weakly_canonical("/tmp") / "pvisor-XXXXXX";
  if (names.empty() || mkdtemp(folder.data()) == nullptr) return;
  planned.plan.rules[state.temporary = folder] = FileAccess::in_place;
  for (const std::string& name : names) set_variable(variables, name, folder);
}

}  // namespace

Strings make_stand_ins(const FileRequest& request, PlannedFiles& planned, FileState& state,
                       held::ProjectCaches& caches, const Path& own) {
  Strings variables;
  const Path direct = caches.use_direct_folder(state.project);
  planned.plan.rules[direct] = FileAccess::in_place;
  redirect_caches(planned, direct, variables);
  for (const Preset& preset : request.presets) {
    if (!preset.folder_variable.empty() && !is_writable(planned, place_named_by(preset.folder_variable)))
      redirect_sign_in(preset, state, direct, own, variables);
  }
  for (const std::string& variable : file_lists().copy_variables) {
    const auto copy = planned.copies.find(place_named_by(variable));
    if (copy == planned.copies.end()) continue;
    tree::put(tree::make_folders(own).get(), variable, 0600, copy->second);
    set_variable(variables, variable, (own / variable).native());
  }
  if (tree::stamp_of(own)) planned.plan.rules[own] = FileAccess::in_place;
  if (planned.plan.access_at("/proc") != FileAccess::in_place) redirect_temporary(planned, state, variables);
  return variables;
}

void keep_pnpm_store(const Path& project, PlannedFiles& planned, Strings& variables) {
  const Path store = place_named_by("PNPM_HOME") / "store";
  if (!tree::stamp_of(project / "pnpm-lock.yaml") && !tree::stamp_of(store) && !places::program("pnpm"))
    return;
  struct stat ours {};
  struct stat homes {};
  if (stat(project.c_str(), &ours) < 0 || stat(places::home().c_str(), &homes) < 0 ||
      ours.st_dev != homes.st_dev)
    return;

  // From version 11. A variable would beat a setting, so it is only for where there is none.
  const Path settings = std::filesystem::weakly_canonical(places::user_config() / "pnpm");
  const std::string yaml =
      read_small_file(settings / "config.yaml") + read_small_file(project / "pnpm-workspace.yaml");
  if (yaml.find("storeDir") == std::string::npos && !places::variable("pnpm_config_store_dir") &&
      !places::variable("PNPM_CONFIG_STORE_DIR"))
    set_variable(variables, "pnpm_config_store_dir", store.native());
  // Earlier versions have only a variable that makes npm warn. In this file, a later line or any other file
  // wins.
  control::FilePlan& plan = planned.plan;
  const Path file = settings / "rc";
  const control::Overlay* overlay = plan.overlay_at(file);
  if (plan.access_at(file) != FileAccess::held ||
      (overlay->is_copied && !tree::stamp_of(settings.parent_path())))
    return;
  std::erase_if(plan.masked,
                [&](const Path& masked) { return is_within(file, masked) && !tree::stamp_of(masked); });
  const auto shown = plan.replaced.find(file);
  plan.replaced[file] = fmt::format("store-dir={}\n{}", store.native(),
                                    shown != plan.replaced.end() ? shown->second : read_small_file(file));
}

}  // namespace pvisor::launcher
