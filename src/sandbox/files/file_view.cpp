#include "pvisor/sandbox/files/file_view.hpp"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "pvisor/base/error.hpp"
#include "pvisor/sandbox/files/mounts.hpp"

namespace pvisor::sandbox {
namespace {

namespace fs = std::filesystem;

/// Adds every folder and symbolic link that `path` is found through.
void add_names(const Path& path, std::set<Path>& names) {
  Path so_far = "/";
  for (const Path& part : path.relative_path()) {
    const Path name = (so_far / part).lexically_normal();
    if (!name.has_filename()) {
      so_far = name.parent_path();
      continue;
    }
    const bool is_new = names.insert(name).second;
    const bool is_link = fs::is_symlink(name);
    if (is_link && is_new) add_names(so_far / fs::read_symlink(name), names);
    so_far = is_link ? fs::canonical(name) : name;
  }
}

void resolve(std::vector<Path>& paths) {
  for (Path& path : paths) path = fs::canonical(path);
  std::sort(paths.begin(), paths.end());
  paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
}

}  // namespace

void mount_system_view() {
  check(mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr), "detach the mounts from the host's");
  mount_new("proc", "/proc", MS_NOSUID | MS_NODEV | MS_NOEXEC);
  if (geteuid() == 0) {
    // These obey the owner of the file, whatever namespace it is in, and some start programs outside.
    for (const char* knobs : {"/proc/sys", "/proc/sysrq-trigger", "/sys"}) {
      if (access(knobs, F_OK) == 0) bind(knobs, knobs, Access::read_only);
    }
  }
}

FileView::FileView(control::FilePlan plan) : plan_(std::move(plan)) {
  // Every path is followed first, while nothing is covered.
  plan_.hidden.push_back(plan_.staging_dir);
  std::set<Path> names;
  for (const auto* paths : {&plan_.hidden, &plan_.read_only}) {
    for (const Path& path : *paths) add_names(path, names);
  }
  for (auto* paths : {&plan_.hidden, &plan_.read_only, &plan_.writable}) resolve(*paths);
  const auto inside_hidden = [&](const Path& path) {
    return std::ranges::any_of(plan_.hidden,
                               [&](const Path& folder) { return path != folder && is_within(path, folder); });
  };
  for (auto* paths : {&plan_.read_only, &plan_.writable}) std::erase_if(*paths, inside_hidden);
  std::erase_if(plan_.replaced, [&](const auto& entry) {
    return inside_hidden(entry.first) || !fs::exists(fs::symlink_status(entry.first));
  });
  std::erase_if(names, inside_hidden);
  std::vector<Path> outermost;
  std::ranges::remove_copy_if(plan_.hidden, std::back_inserter(outermost), inside_hidden);
  plan_.hidden = std::move(outermost);

  mount_new("tmpfs", plan_.staging_dir, MS_NOSUID | MS_NODEV, "mode=0700");
  staging_dir_.reset(
      check(open(plan_.staging_dir.c_str(), O_PATH | O_CLOEXEC), "open {}", plan_.staging_dir.native()));
  write_file(staging_dir() / "unreadable", "", 0);
  fs::create_directory(staging_dir() / "empty");
  pin(names);

  // Outer paths first. A writable one is taken from the view as it was, before anything above it was
  // read-only.
  std::map<Path, Access> changes;
  for (const Path& path : plan_.read_only) changes[path] = Access::read_only;
  for (const Path& path : plan_.writable) changes[path] = Access::as_it_is;
  for (const auto& [path, access] : changes) {
    bind(access == Access::read_only ? path : staging_dir() / "before" / path.relative_path(), path, access);
  }
  for (const auto& [path, content] : plan_.replaced) replace(path, content);
  for (const Path& path : plan_.hidden) hide(path);
}

/// A read-only file could still be swapped by renaming a folder above it. The kernel won't rename what is a
/// mount point anywhere in the namespace, so each such name gets a mount in a copy of the tree that nobody
/// walks through. Mounts in the real tree would make links and renames across those folders fail.
void FileView::pin(const std::set<Path>& names) {
  for (const char* copy : {"before", "pins"}) {
    if (copy == std::string_view("before") && plan_.writable.empty()) continue;
    fs::create_directory(staging_dir() / copy);
    bind("/", staging_dir() / copy);
  }
  check(mount(nullptr, (staging_dir() / "pins").c_str(), nullptr, MS_REC | MS_PRIVATE, nullptr),
        "detach a copy of the mounts");
  for (auto name = names.rbegin(); name != names.rend(); ++name) {
    const Path parent = name->parent_path();
    struct stat status {};
    if (access(parent.c_str(), W_OK) != 0 &&
        (stat(parent.c_str(), &status) != 0 || status.st_uid != geteuid()))
      continue;
    if (fs::is_symlink(*name)) links_[*name] = fs::read_symlink(*name);
    const bool is_folder = fs::is_directory(fs::symlink_status(*name));
    bind(staging_dir() / (is_folder ? "empty" : "unreadable"),
         staging_dir() / "pins" / name->relative_path());
  }
}

void FileView::hide(const Path& path) {
  bind(staging_dir() / (fs::is_directory(path) ? "empty" : "unreadable"), path, Access::read_only);
}

void FileView::replace(const Path& path, const std::string& content) {
  const Path copy = staging_dir() / std::to_string(++files_made_);
  write_file(copy, content);
  fs::permissions(copy, static_cast<fs::perms>(0644));
  bind(copy, path, Access::read_only);
}

/// What is at the path now may be the workload's, and a link there could lead us to bind what it must not
/// see.
void FileView::protect_again(const Path& path) {
  const Fd file = locate(path, RESOLVE_NO_SYMLINKS);
  check(file.get(), "open {}", path.native());
  bind(path_of(file), path, Access::read_only);
}

std::vector<Path> FileView::restore() {
  std::vector<Path> lapsed;
  const auto keep = [&](const Path& path, const auto& apply) {
    if (is_mount_point(path)) return false;
    try {
      apply();
    } catch (const std::runtime_error&) {
      return true;  // It is gone for now.
    }
    return true;
  };
  for (const auto& entry : plan_.replaced) keep(entry.first, [&] { replace(entry.first, entry.second); });
  for (const Path& path : plan_.hidden) {
    if (keep(path, [&] { hide(path); })) lapsed.push_back(path);
  }
  for (const Path& path : plan_.read_only) {
    if (keep(path, [&] { protect_again(path); })) lapsed.push_back(path);
  }
  for (const auto& [link, target] : links_) {
    if (std::error_code gone; fs::read_symlink(link, gone) != target) lapsed.push_back(link);
  }
  return lapsed;
}

}  // namespace pvisor::sandbox
