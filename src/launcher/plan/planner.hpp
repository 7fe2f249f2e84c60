#pragma once

#include "pvisor/base/error.hpp"
#include "pvisor/launcher/config/file_lists.hpp"
#include "pvisor/launcher/plan/file_planner.hpp"
#include "pvisor/launcher/plan/paths.hpp"
#include "pvisor/os/places.hpp"

namespace pvisor::launcher {

/// Each step may overrule those before it.
class FilePlanner {
 public:
  FilePlanner(const FileRequest& request, const Renderer& renderer);
  PlannedFiles plan() &&;

 private:
  using FileAccess = control::FileAccess;
  using enum control::FileAccess;
  using FileMode = record::FileMode;
  using Tool = Renderer::Tool;
  using View = Renderer::View;

  static bool lies_in_any(PathText path, const auto& folders) {
    return std::ranges::any_of(folders, [&](const Path& folder) { return is_within(path, folder); });
  }
  const PathResolver::Resolved& resolve(const Path& path) { return resolver_.resolve(path.native()); }
  bool is_in_place(PathText path) const { return plan_.access_at(path) == in_place; }
  /// A link that an earlier workload may have made, on the way to a path that is to be opened up.
  std::optional<Path> planted_link_to(const Path& path);
  Path resolve_to_open_up(std::string_view flag, const Path& path);
  void require_usable(std::string_view flag, const Path& path);
  /// `named` is how the path was found, which must stay as it is too.
  void restrict_to(const Path& real, FileAccess access, const Path& named);
  bool is_seen(PathText path) const;
  /// Landlock would let nothing new be made in the folders above such a path, up to the project's root.
  bool is_beyond_landlock(const Path& real) const;
  PathSet overlay_roots() const;

  // regions.cpp: where writes go.
  void add_listed(const Strings& listed, FileAccess access);
  void add_regions();
  void add_writable();
  void add_caches();
  void add_named(std::string_view flag, const std::vector<NamedPath>& named, FileAccess access);
  [[noreturn]] void refuse(std::string_view flag) const;
  void choose_shared();
  /// So that a program which looks for one before it connects finds it.
  void add_allowed_sockets();

  // protections.cpp: pvisor's own files, and those that run later.
  void add_own_state();
  /// A link that an earlier workload left could lead anywhere.
  bool may_guard(const Path& real) const;
  void protect(const Path& path);
  /// With a mount where there can be one, and otherwise by watching.
  void guard_later(const Path& path);
  void add_startup_files();
  void add_project_files();
  void protect_if_mounts(const Path& path);
  void add_pins();

  // concealment.cpp: secrets.
  void add_secrets();
  void add_secret_sources();
  bool stays_visible(PathText real) const;
  bool is_masked(PathText real) const;
  void conceal(const Path& path);
  void conceal_env_file(const Path& path, const std::optional<std::string>& tracked);
  void strip_tokens(const Path& path);
  /// False, with nothing done, where the renderer can't replace a file.
  bool show_instead(const Path& path, const std::string& content);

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
  PathSet writable_;
  PathSet roots_;               // Of overlays.
  std::vector<Path> guarded_;   // As they were named.
  std::vector<Path> revealed_;  // With all below them.
  PathSet shown_;               // Not hidden, even inside a secret folder.
};

}  // namespace pvisor::launcher
