// The guard's knowledge of which files there are to check, and of the user's versions.

#include "pvisor/base/error.hpp"
#include "pvisor/launcher/config/file_lists.hpp"
#include "pvisor/launcher/git/safety.hpp"
#include "pvisor/launcher/guard/guard.hpp"

namespace pvisor::launcher {

bool lies_in_run_later(const std::string& path, const std::string& place) {
  const std::string root = tree::parent_of(place);
  return is_within(path, place) &&
         std::ranges::none_of(file_lists().in_project_except, [&](const std::string& name) {
           return is_within(path, tree::child_of(root, name));
         });
}

void approve(const Path& folder, const std::string& source, const std::string& path) {
  tree::copy(AT_FDCWD, source,
             tree::make_folders(tree::parent_of(folder.native() + "/approved" + path)).get(),
             tree::name_in(path));
}

void Guard::watch(const std::string& path) {
  if (!baseline_.watched.insert(path).second) return;
  has_news_ = true;
  save(path, INT64_MAX);
}

void Guard::trust(const git::RepositoryFinder::Found& found) { add(found, INT64_MAX); }

/// Any change to a folder's entries shows in its time, so one that is older than the run was a repository
/// before it. One that git finds by its name was so if its parent is older.
void Guard::add(const git::RepositoryFinder::Found& found) {
  const auto is_old = [&](const std::string& path) {
    return tree::stamp_of(path).changed_ns < baseline_.started_ns;
  };
  const bool goes_by_name =
      found.path.ends_with("/.git") || found.path.find("/.git/modules/") != std::string::npos;
  const bool is_users =
      !baseline_.has_walked && (is_old(found.path) || (goes_by_name && is_old(tree::parent_of(found.path))));
  add(found, is_users ? baseline_.started_ns : 0);
}

void Guard::add(const git::RepositoryFinder::Found& found, std::int64_t trusted_before_ns) {
  if (!is_in_place(found.path)) return;
  if (!found.is_folder) {
    if (!baseline_.git_links.insert(found.path).second) return;
    has_news_ = true;
    return save(found.path, trusted_before_ns);
  }
  const std::uint64_t inode = tree::stamp_of(found.path).inode;
  const auto [known, is_new] = baseline_.repositories.try_emplace(found.path, inode);
  known->second = inode;
  if (!is_new) return;
  has_news_ = true;
  follow_rename(found.path, inode);
  for (const std::string& name : file_lists().in_git_folder)
    save(tree::child_of(found.path, name), trusted_before_ns);
  for (const char* name : {"config", "config.worktree"})
    save(tree::child_of(found.path, name), trusted_before_ns);
}

void Guard::follow_rename(const std::string& path, std::uint64_t inode) {
  for (const auto& [earlier, earlier_inode] : baseline_.repositories) {
    if (earlier_inode != inode || earlier == path || inode == 0) continue;
    std::map<std::string, SavedFile> renamed;
    for (auto file = baseline_.files.lower_bound(earlier + '/');
         file != baseline_.files.end() && is_within(file->first, earlier); ++file)
      renamed[path + file->first.substr(earlier.size())] = file->second;
    baseline_.files.merge(renamed);
  }
}

void Guard::save(const std::string& path, std::int64_t trusted_before_ns) {
  if (trusted_before_ns == 0 || (!is_in_place(path) && !baseline_.watched.contains(path))) return;
  for_each_file(path, [&](const Fd& folder, const std::string& file, const tree::Stamp& stamp) {
    if (stamp.changed_ns >= trusted_before_ns ||
        (S_ISREG(stamp.mode) && file.ends_with(".sample") && file.find("/hooks/") != std::string::npos))
      return;
    const std::string name = tree::name_in(file);
    SavedFile saved{stamp};
    if (S_ISLNK(stamp.mode) ||
        (S_ISREG(stamp.mode) && (stamp.size <= room_ || git::is_config_name(name) || name == ".git"))) {
      room_ -= std::min(room_, stamp.size);
      saved.content = tree::content_of(folder.get(), name);
    } else {
      saved.copy = static_cast<std::uint64_t>(tree::now_ns());
      tree::copy(folder.get(), name, tree::make_folders(tree::parent_of(copy_of(saved))).get(),
                 tree::name_in(copy_of(saved)));
    }
    baseline_.files[file] = saved;
    if (saved.content) follow_pointers(file, *saved.content, trusted_before_ns);
  });
}

/// git also runs what it finds in the folder that a .git file names, and in a remote that is a local folder.
void Guard::follow_pointers(const std::string& path, const std::string& content,
                            std::int64_t trusted_before_ns) {
  if (path.ends_with("/.git") && is_checked(git::target_of(path, content)))
    add({git::target_of(path, content)}, trusted_before_ns);
  if (!git::is_config_name(tree::name_in(path))) return;
  for (const git::ConfigEntry& entry : git::parse_config(content)) {
    if (!matches_any({"remote.*url", "branch.*remote", "remote.pushdefault"}, entry.key)) continue;
    const std::string local = entry.value.substr(entry.value.starts_with("file://") ? 7 : 0);
    for (const char* ending : {"", "/.git", ".git"}) {
      const std::string folder = git::target_of(tree::parent_of(path), local + ending);
      if (git::is_git_folder(
              folder, [&](const char* name) { return bool(tree::stamp_of(tree::child_of(folder, name))); }) &&
          tree::stamp_of(folder).is_folder())
        add({folder}, std::max(trusted_before_ns,
                               is_checked(folder) && baseline_.has_walked ? 0 : baseline_.started_ns));
    }
  }
}

git::RepositoryFinder Guard::make_finder() const {
  std::vector<Path> roots = baseline_.project_folders;
  std::erase_if(roots, [&](const Path& root) { return !is_in_place(root); });
  return {roots, baseline_.started_ns};
}

bool Guard::is_checked(const Path& path) const {
  return std::ranges::any_of(baseline_.project_folders,
                             [&](const Path& folder) { return is_within(path, folder); });
}

/// A link on the way to `path` is visited in its place.
void Guard::for_each_file(const std::string& path, const Visit& visit) {
  if (!locate(path, RESOLVE_NO_SYMLINKS) && errno == ENOENT) return;  // Most are missing.
  const Fd folder = tree::open_folder(tree::parent_of(path));
  if (!folder && errno == ELOOP) return for_each_file(tree::parent_of(path), visit);
  if (folder) for_each_file_in(folder, path, visit, 0);
}

void Guard::for_each_file_in(const Fd& folder, const std::string& path, const Visit& visit,
                             unsigned depth) try {
  const tree::OwnerAccess access(folder.get(), "", 0500);
  const tree::Stamp stamp = tree::stamp_of(folder.get(), tree::name_in(path));
  if (!stamp || S_ISSOCK(stamp.mode) || baseline_.exempt.contains(path)) return;
  if (!stamp.is_folder()) return visit(folder, path, stamp);
  const Fd inner = tree::open_folder(tree::name_in(path), folder.get());
  for (const tree::Entry& entry : depth < tree::deepest ? tree::list(inner) : std::vector<tree::Entry>()) {
    const std::string child = tree::child_of(path, entry.name);
    if (depth > 0 || lies_in_run_later(child, path)) for_each_file_in(inner, child, visit, depth + 1);
  }
} catch (const Error& error) {
  // While the workload runs, a file may go as we read it. One that stays is met again.
  if (is_last_) failures.insert(fmt::format("{}: {}", path, error.what()));
}

}  // namespace pvisor::launcher
