#include "pvisor/launcher/plan/file_planner.hpp"

#include <unistd.h>

#include "overlays.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/launcher/config/file_lists.hpp"
#include "pvisor/launcher/config/layers.hpp"
#include "pvisor/launcher/git/config.hpp"
#include "pvisor/launcher/plan/paths.hpp"
#include "pvisor/launcher/plan/secrets.hpp"
#include "pvisor/os/places.hpp"

namespace pvisor::launcher {
namespace {

using enum control::FileAccess;
using control::FileAccess;
using record::FileMode;
using Tool = Renderer::Tool;
using View = Renderer::View;

FileMode mode_for(const Settings& settings, const Renderer& renderer) {
  const FileMode mode =
      settings.file_mode.value_or(renderer.is_cooperative ? FileMode::open : FileMode::confined);
  if ((mode != FileMode::open && renderer.is_cooperative) ||
      (mode == FileMode::staged && renderer.tool != Tool::overlays)) {
    throw failure("--files {} cannot hold here, since {}", name_of(mode), renderer.limit)
        .with_remedy("leave it out, or see `pvisor doctor`");
  }
  return mode;
}

bool lies_in_any(const Path& path, const auto& folders) {
  return std::ranges::any_of(folders, [&](const Path& folder) { return is_within(path, folder); });
}

/// Each step may overrule those before it.
class FilePlanner {
 public:
  FilePlanner(const FileRequest& request, const Renderer& renderer)
      : request_(request),
        settings_(request.settings),
        renderer_(renderer),
        mode_(mode_for(settings_, renderer)) {}

  PlannedFiles plan() && {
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
    if (plan_.access_at(request_.workspace) == hidden) {
      throw failure("the current directory, {}, is hidden from the workload", request_.workspace.native())
          .with_remedy("run from another");
    }
    if (renderer_.tool == Tool::overlays) add_overlays(plan_, overlay_roots());
    add_pins();
    return std::move(out_);
  }

 private:
  const PathResolver::Resolved& resolve(const Path& path) { return resolver_.resolve(path); }
  bool is_in_place(const Path& path) const { return plan_.access_at(path) == in_place; }

  /// A link that an earlier workload may have made, on the way to a path that is to be opened up.
  std::optional<Path> planted_link_to(const Path& path) {
    if (mode_ == FileMode::open || resolve(path).path == path) return std::nullopt;
    const std::set<Path> to_home = names_on_the_way(places::home());
    for (const Path& name : names_on_the_way(path)) {
      const bool could_be_written = lies_in_any(name, project_folders_) ||
                                    (is_in_place(name.parent_path()) && !is_within(name, "/proc"));
      if (could_be_written && !to_home.contains(name) && std::filesystem::is_symlink(name)) return name;
    }
    return std::nullopt;
  }

  Path resolve_to_open_up(std::string_view flag, const Path& path) {
    if (const auto link = planted_link_to(path)) {
      throw failure("{} {}: a workload could have made the link {}", flag, path.native(), link->native())
          .with_remedy("if you mean {}, name that", resolve(path).path);
    }
    return resolve(path).path;
  }

  void add_listed(const Strings& listed, FileAccess access) {
    for (const Path& path : lists_.expand(listed)) {
      const auto& found = resolve(path);
      if (!found.stamp || found.path == home_ || found.path == "/" || planted_link_to(path)) continue;
      plan_.rules[found.path] = access;
      if (access == held) roots_.insert(found.path);
    }
  }

  void add_regions() {
    plan_.rules["/"] = read_only;
    const FileAccess own_work = mode_ == FileMode::staged ? held : in_place;
    if (renderer_.view != View::shared_only) {
      plan_.rules["/dev"] = devices;
      if (renderer_.has_mounts()) plan_.rules["/proc"] = in_place;
      if (renderer_.view == View::all) add_listed(lists_.temporary, own_work);
      if (renderer_.view == View::all && renderer_.has_mounts()) add_listed(lists_.scratch, scratch);
      if (!renderer_.has_mounts()) {
        add_listed(lists_.scratch, hidden);
        add_listed({"/dev/shm"}, in_place);
      }
      if (home_ != "/" && resolve(home_).stamp) {
        plan_.rules[home_] = renderer_.tool == Tool::overlays ? held : read_only;
        guarded_.push_back(places::home());
        roots_.insert(home_);
      }
      add_listed(lists_.outputs, in_place);
    }
    for (const Path& folder : project_folders_) {
      plan_.rules[folder] = own_work;
      roots_.insert(folder);
    }
  }

  void add_writable() {
    for (const Path& path : settings_.writable) {
      require_usable("--writable", path);
      const Path real = resolve_to_open_up("--writable", path);
      plan_.rules[real] = in_place;
      writable_.insert(real);
    }
  }

  void require_usable(std::string_view flag, const Path& path) {
    if (access(path.c_str(), F_OK) < 0)
      throw failure("{} {}: {}", flag, path.native(), error_text(errno))
          .with_remedy("name a file or folder that is there");
    if (resolve(path).path == "/")
      throw failure("{} cannot take the root folder", flag).with_remedy("name folders in it");
  }

  void add_caches() {
    Strings listed = lists_.caches;
    for (const Preset& preset : request_.presets)
      listed.insert(listed.end(), preset.caches.begin(), preset.caches.end());
    for (const Path& path : lists_.expand(listed)) {
      const auto& found = resolve(path);
      const FileAccess now = plan_.access_at(found.path);
      const bool is_elsewhere = now == read_only && found.stamp.is_folder() && found.path != "/" &&
                                access(found.path.c_str(), W_OK) == 0;
      const bool is_in_home =
          now == held && !plan_.rules.contains(found.path) && !lies_in_any(found.path, project_folders_);
      if (is_elsewhere || is_in_home) plan_.rules[found.path] = cached;
      if (is_elsewhere) roots_.insert(found.path);
    }
    for (const Path& path : lists_.expand(lists_.not_caches)) {
      if (plan_.access_at(resolve(path).path) == cached) plan_.rules[resolve(path).path] = held;
    }
  }

  void add_named(std::string_view flag, const std::vector<NamedPath>& named, FileAccess access) {
    if (!named.empty() && !renderer_.has_mounts() && mode_ == FileMode::open) refuse(flag);
    for (const auto& [pattern, must_exist] : named) {
      if (must_exist && !is_glob(pattern)) require_usable(flag, pattern);
      for (const Path& path : expand_glob(pattern)) {
        if (!resolve(path).stamp) continue;
        require_usable(flag, path);
        const Path real = resolve(path).path;
        if (!renderer_.has_mounts() && is_in_place(real.parent_path()) &&
            (lies_in_any(real.parent_path(), project_folders_) || lies_in_any(real, writable_)))
          refuse(flag);
        for (const auto& rule : plan_.rules_below(real)) {
          if (!writable_.contains(rule.first) && !contains(project_folders_, rule.first))
            plan_.rules.erase(rule.first);
        }
        restrict_to(real, access, path);
      }
    }
  }

  [[noreturn]] void refuse(std::string_view flag) const {
    throw failure("{} needs a mount namespace here, and {}", flag, renderer_.limit)
        .with_remedy("leave it out, or see `pvisor doctor`");
  }

  /// `named` is how the path was found, which must stay as it is too.
  void restrict_to(const Path& real, FileAccess access, const Path& named) {
    if (const FileAccess now = plan_.access_at(real);
        now == hidden || now == scratch || now == access || !is_seen(real))
      return;
    plan_.rules[real] = access;
    guarded_.push_back(named);
  }

  bool is_seen(const Path& path) const {
    return renderer_.view != View::shared_only || out_.shared.empty() || lies_in_any(path, out_.shared);
  }

  /// Landlock would let nothing new be made in the folders above such a path, up to the project's root.
  bool is_beyond_landlock(const Path& real) const {
    return !renderer_.has_mounts() && is_in_place(real) && lies_in_any(real, project_folders_);
  }

  void choose_shared() {
    if (renderer_.view == View::all) return;
    std::set<Path> shared = writable_;
    if (mode_ == FileMode::open) shared.insert(request_.workspace);
    if (mode_ != FileMode::open) shared.insert(project_folders_.begin(), project_folders_.end());
    for (const auto& [path, access] : plan_.rules) {
      if (mode_ != FileMode::open && path != "/proc" && (access == in_place || is_overlaid(access)))
        shared.insert(path);
    }
    for (const Path& path : shared) {
      if (!lies_in_any(path, out_.shared)) out_.shared.push_back(path);
    }
  }

  void add_own_state() {
    make_private_directories(places::runs());
    std::vector<Path> folders{places::runs(), places::cache()};
    if (const auto socket = places::control_socket()) folders.push_back(socket->parent_path());
    for (const Path& folder : folders) {
      try {
        make_private_directories(folder);
      } catch (const Error&) {
        continue;  // Then neither can the workload.
      }
      const Path real = std::filesystem::canonical(folder);
      if (folder == places::runs() && is_within(request_.workspace, real))
        throw failure("{} holds the records and the current directory", folder.native())
            .with_remedy("set PVISOR_RUN_HOME to a folder of its own");
      if (is_beyond_landlock(real))
        throw failure("{} is pvisor's own and lies in the project, where it cannot be hidden, since {}",
                      folder.native(), renderer_.limit)
            .with_remedy("keep it elsewhere, or add --files open");
      restrict_to(real, hidden, folder);
    }
    resolver_ = {};  // Some of those are new.
    // What the next run will read or execute.
    for (const char* name : {"bin/pvisor", "bin/pvisord", "lib/pvisor", "share/pvisor"}) {
      const Path path = places::installed(name);
      if (renderer_.has_mounts() || access(path.c_str(), W_OK) == 0) protect(path);
    }
    for (const Path& layer : layer_files(request_.workspace)) {
      guard_later(layer.parent_path());
      if (S_ISLNK(tree::stamp_of(layer).mode)) guard_later(layer);
    }
    for (const Path& file : settings_.config_files) {
      if (S_ISREG(resolve(file).stamp.mode) && !is_within(file, "/dev")) guard_later(file);
    }
  }

  /// A link that an earlier workload left could lead anywhere.
  bool may_guard(const Path& real) const {
    return real != "/" && !is_within(real, "/proc") && !is_within(real, "/dev") &&
           !writable_.contains(real) && !is_within(request_.workspace, real);
  }

  void protect(const Path& path) {
    const auto& found = resolve(path);
    if (!found.stamp || !may_guard(found.path)) return;
    if (is_beyond_landlock(found.path)) {
      out_.record.gaps["own_programs"] =
          "pvisor itself is installed in the project, where the workload can change it";
    } else if (is_in_place(found.path)) {
      restrict_to(found.path, read_only, path);
    } else {
      guarded_.push_back(path);
    }
  }

  /// With a mount where there can be one, and otherwise by watching.
  void guard_later(const Path& path) {
    const auto& found = resolve(path);
    const Path real = found.path;
    if (!may_guard(real)) return;
    const bool is_in_project = lies_in_any(real, project_folders_);
    if (mode_ != FileMode::open && (is_in_project || is_in_place(real))) out_.run_later.push_back(real);
    if (mode_ != FileMode::open && real != path) {
      for (const Path& name : names_on_the_way(path)) {
        if (S_ISLNK(tree::stamp_of(name).mode) &&
            (lies_in_any(name, project_folders_) || !renderer_.has_mounts()))
          out_.run_later.push_back(name);
      }
    }
    if (!found.stamp || !renderer_.has_mounts()) return;
    if (mode_ == FileMode::open || !is_in_project || !is_in_place(real)) return protect(path);
    if (renderer_.tool == Tool::overlays) {
      restrict_to(real, held, path);
      if (!found.stamp.is_folder()) plan_.covered_files.insert(real);
    } else if (contains(request_.git_folders, real.parent_path())) {
      protect(path);  // Any other may have to change with a checkout.
    }
  }

  void add_startup_files() {
    for (const Path& path : lists_.expand(lists_.startup)) {
      if (is_in_place(resolve(path).path) || (resolve(path).path != path && resolve(path).stamp))
        guard_later(path);
    }
  }

  void add_project_files() {
    std::vector<Path> work_trees =
        mode_ == FileMode::open ? workspace_folders(request_.workspace) : std::vector<Path>();
    if (request_.project) work_trees.push_back(request_.project->root);
    std::vector<Path> git_folders = request_.git_folders;
    for (const Path& folder : work_trees) {
      const tree::Stamp git = tree::stamp_of(folder / ".git");
      if (git.is_folder()) git_folders.push_back(folder / ".git");
      if (git && !git.is_folder()) protect_if_mounts(folder / ".git");
      if (git.is_folder()) guarded_.push_back(folder / ".git");
    }
    for (const Path& folder : writable_) {
      if (tree::stamp_of(folder / ".git").is_folder()) git_folders.push_back(folder / ".git");
    }
    for (const Path& folder : git_folders) {
      if (resolve(folder / "hooks").stamp) guard_later(folder / "hooks");
      for (const tree::Entry& hook : tree::list(tree::open_folder(folder / "hooks"))) {
        if (hook.type == DT_LNK && mode_ != FileMode::open) guard_later(folder / "hooks" / hook.name);
      }
    }
    if (!request_.project || mode_ == FileMode::open) return;
    const git::Project& project = *request_.project;
    for (const std::string& name : lists_.in_project) guard_later(project.root / name);
    for (const std::string& name : lists_.in_project_except) {
      if (tree::stamp_of(project.root / name).is_folder() &&
          resolve(project.root / name).path == project.root / name && is_in_place(project.root) &&
          plan_.access_at(project.root / name) == held)
        plan_.rules[project.root / name] = in_place;
    }
    for (const Path& path :
         git::paths_named_by_config(project.common_folder.value_or(project.root / ".git"), project.root))
      guard_later(path);
  }

  void protect_if_mounts(const Path& path) {
    if (renderer_.has_mounts() && !S_ISLNK(tree::stamp_of(path).mode)) protect(path);
  }

  void add_secrets() {
    shown_.assign(writable_.begin(), writable_.end());
    shown_.insert(shown_.end(), project_folders_.begin(), project_folders_.end());
    shown_.push_back(request_.workspace);
    for (const auto& [path, must_exist] : settings_.reveal) {
      if (must_exist) require_usable("--reveal", path);
      revealed_.push_back(resolve_to_open_up("--reveal", path));
      // The keys in ~/.ssh may be links to another place.
      for (const Path& inner : resolve(path).stamp.is_folder() && path.filename() == ".ssh"
                                   ? expand_glob(path / "*")
                                   : std::vector<Path>())
        revealed_.emplace_back(resolve(inner).path);
    }
    for (const Preset& preset : request_.presets) {
      for (const SignInFile& sign_in : preset.sign_in)
        revealed_.emplace_back(resolve(place_of(preset, sign_in)).path);
    }
    shown_.insert(shown_.end(), revealed_.begin(), revealed_.end());
    for (const Path& path : lists_.expand(lists_.secrets)) conceal(path);
    for (const Path& path : find_ssh_keys()) conceal(path);
    for (const Path& path : lists_.expand(lists_.mixed)) strip_tokens(path);
    // A disk shows every file on it.
    for (const tree::Entry& entry : tree::list(tree::open_folder("/dev"))) {
      const Path path = "/dev/" + entry.name;
      if (entry.type == DT_BLK && renderer_.view == View::all && !writable_.contains(path) &&
          access(path.c_str(), R_OK) == 0)
        plan_.rules[path] = hidden;
    }
  }

  bool stays_visible(const Path& real) const {
    const FileAccess access = plan_.access_at(real);
    return access == hidden || access == scratch || access == devices || !is_seen(real) ||
           contains(shown_, real) || lies_in_any(real, revealed_) || lies_in_any(real, plan_.masked);
  }

  void conceal(const Path& path) {
    const auto& found = resolve(path);
    const Path real = found.stamp ? found.path : found.first_missing;
    if (plan_.masked.contains(real) || stays_visible(real) || is_within(real, "/proc")) return;
    const bool has_shown_below =
        std::ranges::any_of(shown_, [&](const Path& shown) { return is_within(shown, real); });
    if (!found.stamp) {
      // Should it be made outside during the run.
      if (is_overlaid(plan_.access_at(real)) && !has_shown_below && !lies_in_any(real, project_folders_) &&
          !tree::stamp_of(real) && resolve(real.parent_path()).stamp.is_folder() &&
          access(real.parent_path().c_str(), X_OK) == 0)
        plan_.masked.insert(real);
    } else if (has_shown_below) {
      for (const tree::Entry& entry : tree::list(tree::open_folder(real))) {
        if (entry.type != DT_LNK) conceal(real / entry.name);
      }
    } else if (is_beyond_landlock(real)) {
      out_.record.gaps["secret_in_project"] +=
          fmt::format("{} lies in the project, and can be read. ", real.native());
    } else {
      for (const auto& rule : plan_.rules_below(real)) plan_.rules.erase(rule.first);
      out_.secrets.push_back(real);
      if (is_overlaid(plan_.access_at(real)) && !roots_.contains(real) &&
          !plan_.covered_files.contains(real) && is_overlaid(plan_.access_at(real.parent_path()))) {
        plan_.masked.insert(real);
      } else {
        plan_.covered_files.erase(real);
        restrict_to(real, hidden, path);
      }
    }
  }

  void strip_tokens(const Path& path) {
    const Path real = resolve(path).path;
    if (!S_ISREG(resolve(path).stamp.mode) || stays_visible(real) || plan_.replaced.contains(real)) return;
    const std::string content = read_small_file(real, 16 << 20);
    std::string stripped = without_secrets(path, content);
    if (stripped == content) return;
    if (renderer_.tool == Tool::landlock || renderer_.view == View::shared_only) {
      out_.copies[path] = std::move(stripped);
      return conceal(path);
    }
    out_.secrets.push_back(real);
    out_.record.without_tokens.push_back(real);
    plan_.replaced[real] = std::move(stripped);
    guarded_.push_back(path);
  }

  /// So that a program which looks for one before it connects finds it.
  void add_allowed_sockets() {
    for (const Path& socket : settings_.allow_unix) {
      if (!renderer_.has_mounts() || !socket.is_absolute() || !S_ISSOCK(resolve(socket).stamp.mode)) continue;
      if (plan_.access_at(resolve(socket).path) == scratch) plan_.rules[resolve(socket).path] = read_only;
    }
  }

  std::set<Path> overlay_roots() const {
    std::set<Path> roots = roots_;
    std::erase_if(roots, [&](const Path& root) { return !plan_.rules.contains(root); });
    return roots;
  }

  void add_pins() {
    if (!renderer_.has_mounts()) return;
    std::set<Path> names;
    for (const Path& path : guarded_) names.merge(names_on_the_way(path));
    for (const Path& name : names) {
      const Path folder = name.parent_path();
      struct stat status {};
      const bool can_change = access(folder.c_str(), W_OK) == 0 ||
                              (stat(folder.c_str(), &status) == 0 && status.st_uid == geteuid());
      // A rule's own mount pins it.
      if (can_change && is_in_place(folder) && !plan_.rules.contains(name) && !plan_.replaced.contains(name))
        plan_.pinned.insert(name);
    }
  }

  const FileRequest& request_;
  const Settings& settings_;
  const Renderer& renderer_;
  const FileLists& lists_ = file_lists();
  FileMode mode_;
  PathResolver resolver_;
  Path home_ = resolve(places::home()).path;
  PlannedFiles out_;
  control::FilePlan& plan_ = out_.plan;
  std::vector<Path> project_folders_;
  std::set<Path> writable_;
  std::set<Path> roots_;        // Of overlays.
  std::vector<Path> guarded_;   // As they were named.
  std::vector<Path> revealed_;  // With all below them.
  std::vector<Path> shown_;     // Not hidden, even inside a secret folder.
};

}  // namespace

PlannedFiles plan_files(const FileRequest& request, const Renderer& renderer) {
  return FilePlanner(request, renderer).plan();
}

Path place_of(const Preset& preset, const SignInFile& sign_in) {
  const Path usual = file_lists().expand({sign_in.file}).front();
  const auto folder = places::variable(preset.folder_variable.c_str());
  return folder ? std::filesystem::absolute(*folder) / usual.filename() : usual;
}

}  // namespace pvisor::launcher
