#include "pvisor/launcher/held/apply.hpp"

#include <sys/xattr.h>
#include <unistd.h>

#include <map>
#include <unordered_set>

#include "pvisor/base/error.hpp"

namespace pvisor::launcher::held {
namespace {

using Kind = Change::Kind;

/// Linking to a file, or removing one of its other names, changes nothing of it but one time.
bool is_unchanged(tree::Stamp now, const tree::Stamp& before, bool was_linked) {
  if (was_linked) now.changed_ns = before.changed_ns;
  return now == before;
}

class Examiner {
 public:
  explicit Examiner(const Changes& changes) : changes_(changes) {
    for (const Change& change : changes.list) {
      if (change.kind == Kind::removed) removed_.insert(change.path);
      if (change.before && !change.before.is_folder() && !inodes_.insert(change.before.inode).second)
        linked_.insert(change.before.inode);
    }
  }

  /// Changes must come in their order.
  Standing standing_of(const Change& change) {
    const std::string name = tree::name_in(change.path);
    const int folder = real_.parent_of(change.path);
    const tree::Stamp now = tree::stamp_of(folder, name);
    if (is_applied(change, folder, name, now)) return Standing::applied;
    if (change.kind == Kind::added && change.is_folder()) made_.insert(change.path);
    if (change.was_hidden) return Standing::was_hidden;
    return change.changed_during_run || has_changed(change, folder, now) ? Standing::changed_outside
                                                                         : Standing::ready;
  }

 private:
  bool is_applied(const Change& change, int folder, const std::string& name, const tree::Stamp& now) {
    if (change.kind == Change::Kind::removed) return now.type() != change.before.type();
    const bool looks_so = now.type() == (change.mode & S_IFMT) && ((now.mode ^ change.mode) & 0777) == 0;
    // A folder's mode is set last, so one that we made and left unfinished is still to do.
    if (change.is_folder()) return looks_so;
    if (now == change.before) return false;
    const int source = sources_.parent_of(changes_.source_of(change));
    return !tree::stamp_of(source, name) || (looks_so && tree::have_same_content(source, name, folder, name));
  }

  bool has_changed(const Change& change, int folder, const tree::Stamp& now) const {
    if (change.kind == Kind::added) {
      if (folder < 0) return !made_.contains(tree::parent_of(change.path));
      return now && !(now.is_folder() && change.is_folder()) &&
             !(now.type() != (change.mode & S_IFMT) && removed_.contains(change.path));
    }
    if (!change.is_folder()) return !is_unchanged(now, change.before, linked_.contains(now.inode));
    if (change.kind == Kind::modified) return now.mode != change.before.mode;
    return std::ranges::any_of(tree::list(tree::open_folder(change.path)), [&](const tree::Entry& entry) {
      return entry.type != DT_SOCK && !removed_.contains(tree::child_of(change.path, entry.name));
    });
  }

  const Changes& changes_;
  FolderCache real_;
  FolderCache sources_;
  std::unordered_set<std::string> removed_;
  std::unordered_set<std::string> made_;
  std::unordered_set<std::uint64_t> inodes_;
  std::unordered_set<std::uint64_t> linked_;
};

class Applier {
 public:
  explicit Applier(const Changes& changes) : changes_(changes) {}

  void remove(const Change& change, bool by_force) {
    in_folder_of(change, [&](int folder, const std::string& name) {
      if (by_force) return tree::remove(folder, name);
      // A folder that holds a socket of the host's stays.
      if (unlinkat(folder, name.c_str(), change.is_folder() ? AT_REMOVEDIR : 0) < 0 && errno != ENOTEMPTY)
        check(-1, "remove it");
    });
  }

  void put(const Change& change, bool by_force) {
    if (by_force) tree::make_folders(tree::parent_of(change.path), 0777);
    if (by_force || std::exchange(is_first_put_, false)) real_ = {};
    in_folder_of(change, [&](int folder, const std::string& name) {
      if (by_force && tree::stamp_of(folder, name).is_folder() != change.is_folder())
        tree::remove(folder, name);
      if (!change.is_folder()) return put_file(change, folder, name);
      if (mkdirat(folder, name.c_str(), 0700) < 0 && errno != EEXIST) check(-1, "create it");
      const std::string source = changes_.source_of(change);
      if (struct stat status{}; geteuid() == 0 && lstat(source.c_str(), &status) == 0)
        std::ignore = fchownat(folder, name.c_str(), status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW);
    });
  }

  /// Set-group-id is the real folder's, as it was or as it was inherited.
  static void set_folder_mode(const Change& change) {
    const Fd folder = tree::open_folder(change.path);
    check(fchmod(folder.get(), (change.mode & 01777) | (tree::stamp_of(folder.get(), "").mode & S_ISGID)),
          "set the mode of {}", change.path);
  }

 private:
  template <typename Step>
  void in_folder_of(const Change& change, Step step) {
    at_place(change.path, [&] {
      const int folder = check(real_.parent_of(change.path), "open its folder");
      const tree::OwnerAccess access(folder, "");
      step(folder, tree::name_in(change.path));
    });
  }

  void put_file(const Change& change, int folder, const std::string& name) {
    const std::string source = changes_.source_of(change);
    const int from = check(sources_.parent_of(source), "open {}", tree::parent_of(source));
    struct stat status {};
    check(fstatat(from, name.c_str(), &status, AT_SYMLINK_NOFOLLOW), "find {}", source);
    if (S_ISREG(status.st_mode)) {
      const bool is_odd = (status.st_mode & 07200) != 0200;
      if (is_odd) check(fchmodat(from, name.c_str(), (status.st_mode & 0777) | 0200, 0), "set its mode");
      if (llistxattr(source.c_str(), nullptr, 0) > 0) {
        for (const char* mark : {"user.overlay.origin", "security.capability"})
          lremovexattr(source.c_str(), mark);
      }
      if (is_odd || ((status.st_mode ^ change.mode) & 0777) != 0)
        check(fchmodat(from, name.c_str(), change.mode & 0777, 0), "set its mode");
    }
    // Where the files have to be copied, names of one file must become names of one copy.
    const auto first = copies_.find(status.st_ino);
    if (first != copies_.end() && linkat(AT_FDCWD, first->second.c_str(), folder, name.c_str(), 0) == 0)
      return tree::remove(from, name);
    tree::move(from, name, folder, name);
    if (status.st_nlink > 1) copies_.emplace(status.st_ino, change.path);
  }

  const Changes& changes_;
  FolderCache real_;
  FolderCache sources_;
  bool is_first_put_ = true;
  std::map<ino_t, std::string> copies_;
};

}  // namespace

std::vector<Standing> examine(const Changes& changes, const std::vector<const Change*>& chosen) {
  Examiner examiner(changes);
  std::vector<Standing> standings;
  for (const Change* change : chosen) standings.push_back(examiner.standing_of(*change));
  return standings;
}

std::string_view explain(Standing standing) {
  if (standing == Standing::was_hidden) return "holds a secret that the run could not see";
  return standing == Standing::changed_outside ? "has changed outside since the run began" : "";
}

void apply(const Changes& changes, const std::vector<const Change*>& chosen,
           const std::vector<Standing>& standings) {
  Applier applier(changes);
  const auto is_due = [&](std::size_t i, bool removal) {
    return standings[i] != Standing::applied && (chosen[i]->kind == Kind::removed) == removal;
  };
  for (std::size_t i = chosen.size(); i-- > 0;) {
    if (is_due(i, true)) applier.remove(*chosen[i], standings[i] != Standing::ready);
  }
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    if (is_due(i, false)) applier.put(*chosen[i], standings[i] != Standing::ready);
  }
  for (std::size_t i = chosen.size(); i-- > 0;) {
    if (is_due(i, false) && chosen[i]->is_folder()) Applier::set_folder_mode(*chosen[i]);
  }
}

}  // namespace pvisor::launcher::held
