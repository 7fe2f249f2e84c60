#include "pvisor/launcher/guard/guard.hpp"

#include <unistd.h>

#include "pvisor/base/error.hpp"
#include "pvisor/launcher/config/file_lists.hpp"
#include "pvisor/launcher/git/safety.hpp"

namespace pvisor::launcher {
namespace {

/// The text of a config file without `unsafe`, and with those of the user's own values that they had
/// replaced.
std::string without_entries(const std::string& text, const std::vector<git::ConfigEntry>& unsafe,
                            const std::vector<git::ConfigEntry>& users) {
  std::string rest;
  std::size_t at = 0;
  for (const git::ConfigEntry& entry : unsafe) {
    rest.append(text, at, entry.begin - at);
    if (!rest.empty() && !rest.ends_with('\n')) rest += '\n';
    at = entry.end;
  }
  rest.append(text, at);
  const std::vector<git::ConfigEntry> left = git::parse_config(rest);
  for (const git::ConfigEntry& entry : users) {
    const bool was_replaced = std::ranges::any_of(
        unsafe, [&](const git::ConfigEntry& held) { return held.key == entry.key || held.key.empty(); });
    if (was_replaced && !entry.key.empty() && !contains(left, entry))
      rest += (rest.ends_with('\n') ? "" : "\n") + entry.text;
  }
  return rest;
}

}  // namespace

void Guard::check_last() {
  is_last_ = true;
  passed_.clear();
  if (!baseline_.boundary.empty()) mkdir(baseline_.boundary.c_str(), 0777);
  for (const auto& found : make_finder().walk_until(Instant::max())) add(found);
  // A file that is checked may lead to another repository.
  for (has_news_ = true; take_news();) check_known();
  hold_removals();
  compose_held_configs();
}

void Guard::check_known() {
  const Visit as_file = [this](const Fd& folder, const std::string& path, const tree::Stamp& stamp) {
    check_file(folder, path, stamp);
  };
  const Visit as_config = [this](const Fd& folder, const std::string& path, const tree::Stamp& stamp) {
    check_config(folder, path, stamp);
  };
  for (const std::string& path : baseline_.watched) for_each_file(path, as_file);
  for (const std::string& path : baseline_.git_links) {
    if (!tree::stamp_of(path).is_folder() && tree::open_folder(tree::parent_of(path)))
      for_each_file(path, as_file);
  }
  for (const auto& [repository, inode] : baseline_.repositories) {
    const Fd folder = tree::open_folder(repository);
    if (!folder) continue;
    for (const std::string& name : file_lists().in_git_folder) {
      if (const std::string path = tree::child_of(repository, name); is_in_place(path))
        for_each_file(path, as_file);
    }
    for (const char* name : {"config", "config.worktree"}) {
      if (const std::string path = tree::child_of(repository, name); is_in_place(path))
        for_each_file_in(folder, path, as_config, 0);
    }
  }
}

void Guard::check_file(const Fd& folder, const std::string& path, const tree::Stamp& stamp) {
  const auto saved = baseline_.files.find(path);
  const bool is_saved = saved != baseline_.files.end();
  if (is_saved && saved->second.stamp == stamp) return;
  if (const auto passed = passed_.find(path); passed != passed_.end() && passed->second == stamp) return;
  const bool is_plain = S_ISREG(stamp.mode) && stamp.size <= std::int64_t{git::largest_config};
  if (is_plain && stamp.size == 0 && !is_last_) return;  // It is still to be written.
  const auto content = [&] { return tree::content_of(folder.get(), tree::name_in(path)); };

  if (is_saved && stamp.mode == saved->second.stamp.mode && stamp.size == saved->second.stamp.size &&
      is_as_saved(folder, path, saved->second)) {
    saved->second.stamp = stamp;
    return tree::remove(tree::open_folder(tree::parent_of(moved(path))).get(),
                        tree::name_in(path));  // The workload has undone its change.
  }
  if (tree::stamp_of(approved(path)).type() == stamp.type() &&
      tree::have_same_content(AT_FDCWD, approved(path), folder.get(), tree::name_in(path))) {
    // From the copy, which the workload can't change meanwhile.
    baseline_.files[path] = {stamp, tree::content_of(AT_FDCWD, approved(path))};
    has_news_ = true;
    return;
  }
  if (!is_plain ||
      !git::is_harmless_file(path, content, [this](const Path& target) { return is_checked(target); }))
    return hold(folder, path);
  if (path.ends_with("/.git")) follow_pointers(path, content(), 0);
  passed_[path] = stamp;
}

bool Guard::is_as_saved(const Fd& folder, const std::string& path, const SavedFile& saved) const {
  const std::string name = tree::name_in(path);
  return saved.content ? *saved.content == tree::content_of(folder.get(), name)
                       : tree::have_same_content(AT_FDCWD, copy_of(saved), folder.get(), name);
}

void Guard::check_config(const Fd& folder, const std::string& path, const tree::Stamp& stamp) {
  if (!S_ISREG(stamp.mode) || stamp.size > std::int64_t{git::largest_config})
    return check_file(folder, path, stamp);
  const auto saved = baseline_.files.find(path);
  if (passed_[path] == stamp || (saved != baseline_.files.end() && saved->second.stamp == stamp)) return;
  const std::string name = tree::name_in(path);
  const std::string text = tree::content_of(folder.get(), name);
  auto users = git::parse_config(saved != baseline_.files.end() ? saved->second.content.value_or("") : "");
  std::ranges::move(git::read_config(approved(path)), std::back_inserter(users));
  const auto unsafe =
      git::unsafe_entries(path, text, users, [this](const Path& target) { return is_checked(target); });
  follow_pointers(path, text, 0);
  if (unsafe.empty()) {
    passed_[path] = stamp;
    return;
  }
  // git may be about to replace it.
  const bool is_locked =
      tree::stamp_of(folder.get(), name + ".lock") && tree::now_ns() - stamp.changed_ns < 200'000'000;
  if (!is_last_ && (is_locked || tree::stamp_of(folder.get(), name) != stamp)) return;

  const tree::OwnerAccess access(folder.get(), "");
  const std::string safe = without_entries(text, unsafe, users);
  try {
    tree::put(folder.get(), name, stamp.mode, safe);
  } catch (const Error&) {
    // On a full disk, the file's own blocks are all the room there is.
    const Fd file(check(openat(folder.get(), name.c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC),
                        "open {}", path));
    check(write_all(file.get(), safe) ? ftruncate(file.get(), std::ssize(safe)) : -1, "write {}", path);
  }
  const std::string keys = folder_.native() + "/keys" + path;
  std::string held = read_file_if_any(keys);
  for (const git::ConfigEntry& entry : unsafe) held += entry.text;
  tree::put(tree::make_folders(tree::parent_of(keys)).get(), name, 0600, held);
}

void Guard::hold(const Fd& folder, const std::string& path) {
  const std::string name = tree::name_in(path);
  const tree::OwnerAccess access(folder.get(), "");
  constexpr std::string_view set_aside = ".held-by-pvisor";
  if (name.ends_with(set_aside)) return;
  try {
    const Fd there = tree::make_folders(tree::parent_of(moved(path)));
    tree::remove(there.get(), name);
    tree::move(folder.get(), name, there.get(), name);
  } catch (const Error& error) {
    // A new name needs no room on the disk, and nothing runs a file by this one.
    check(renameat(folder.get(), name.c_str(), folder.get(), (name + std::string(set_aside)).c_str()),
          "set {} aside", path);
    failures.insert(fmt::format("{} was renamed to end in {}: {}", path, set_aside, error.what()));
  }
  const auto saved = baseline_.files.find(path);
  if (saved == baseline_.files.end()) return;
  put_back(folder, path, saved->second);
  if (on_restored) on_restored(path, moved(path));
}

void Guard::put_back(const Fd& folder, const std::string& path, SavedFile& saved) {
  if (saved.content) tree::put(folder.get(), tree::name_in(path), saved.stamp.mode, *saved.content);
  if (!saved.content) tree::copy(AT_FDCWD, copy_of(saved), folder.get(), tree::name_in(path));
  saved.stamp = tree::stamp_of(folder.get(), tree::name_in(path));
}

/// Only at the end: git removes a file just before it writes it, and what is missing runs nothing meanwhile.
void Guard::hold_removals() {
  for (auto& [path, saved] : baseline_.files) {
    const std::string& file = path;
    const bool is_watched = std::ranges::any_of(
        baseline_.watched, [&](const std::string& place) { return is_within(file, place); });
    const tree::Stamp now = tree::stamp_of(path);
    // A repository that has gone takes its hooks along.
    const std::size_t hooks = path.rfind("/hooks/");
    const auto repository = baseline_.repositories.find(path.substr(0, hooks));
    const bool is_hook = repository != baseline_.repositories.end() && hooks != std::string::npos;
    const bool is_missed = is_hook ? bool(tree::stamp_of(repository->first + "/HEAD")) : is_watched;
    if (!is_missed || (now && !now.is_folder())) continue;
    try {
      const Fd folder = tree::make_folders(tree::parent_of(path), 0777);
      tree::remove(folder.get(), tree::name_in(path));
      put_back(folder, path, saved);
      const Fd there = tree::make_folders(tree::parent_of(moved(path)));
      if (!now) tree::remove(there.get(), tree::name_in(path));
      mknodat(there.get(), tree::name_in(path).c_str(), S_IFCHR, 0);
    } catch (const Error& error) {
      failures.insert(fmt::format("{}: {}", path, error.what()));
    }
  }
}

/// The held version is the file as it is now, with the keys that were taken out of it.
void Guard::compose_held_configs() {
  const std::string keys = folder_.native() + "/keys";
  for_each_file(keys, [&](const Fd& folder, const std::string& file, const tree::Stamp& /*stamp*/) {
    const std::string path = file.substr(keys.size());
    const std::string held = tree::content_of(folder.get(), tree::name_in(path));
    const std::string text = read_small_file(path, git::largest_config);
    const tree::Stamp real = tree::stamp_of(path);
    if (!S_ISREG(real.mode)) return;  // The workload has removed the repository.
    tree::put(tree::make_folders(tree::parent_of(moved(path))).get(), tree::name_in(path), real.mode,
              text + (text.ends_with('\n') ? "" : "\n") + held);
  });
}

}  // namespace pvisor::launcher
