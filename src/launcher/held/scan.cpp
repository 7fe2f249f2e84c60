#include <sys/xattr.h>

#include <set>

#include "pvisor/base/error.hpp"
#include "pvisor/launcher/held/changes.hpp"

namespace pvisor::launcher::held {
namespace {

using Kind = Change::Kind;

/// Sockets and devices are neither made nor removed: a socket is of no use without its server, and the host's
/// must survive.
bool is_content(const tree::Stamp& stamp) {
  return S_ISREG(stamp.mode) || S_ISDIR(stamp.mode) || S_ISLNK(stamp.mode) || S_ISFIFO(stamp.mode);
}

class Scan {
 public:
  Scan(std::int64_t started_ns, std::vector<Change>& list) : started_ns_(started_ns), list_(list) {}

  void compare_tree(const Path& folder, const Tree& tree, std::uint32_t number) {
    tree_ = number;
    is_ours_ = tree.is_ours;
    const tree::Stamp ours = tree::stamp_of(folder / tree.folder);
    const tree::Stamp real = tree::stamp_of(tree.root);
    if (!ours) return;
    if (!real) add(tree.root, Kind::added, ours.mode, real);
    if (real && !is_ours_ && ((ours.mode ^ real.mode) & 0777) != 0)
      add(tree.root, Kind::modified, ours.mode, real);
    chmod((folder / tree.folder).c_str(), ours.mode | 0700);
    compare(tree::open_folder(folder / tree.folder), tree::open_folder(tree.root), tree.root, false, 0);
    // A file that overlayfs copied up, and that is missing now, was removed outside or renamed inside.
    for (const auto& [index, stamp] : orphans_)
      list_[index].changed_during_run = !removed_.contains({stamp.size, stamp.modified_ns});
    orphans_.clear();
  }

 private:
  void add(const std::string& path, Kind kind, std::uint32_t mode, const tree::Stamp& before) {
    // A folder's own time changes with its entries, which are compared themselves.
    const bool changed = !is_ours_ && before && before.changed_ns >= started_ns_ &&
                         (!before.is_folder() || before.changed_ns != before.modified_ns);
    list_.push_back({path, kind, mode, tree_, before, changed});
  }

  void remove(int real_folder, const std::string& name, const std::string& path, const tree::Stamp& real,
              unsigned depth) {
    if (!is_content(real)) return;
    add(path, Kind::removed, real.mode, real);
    removed_.emplace(real.size, real.modified_ns);
    if (!real.is_folder() || depth >= tree::deepest) return;
    const Fd folder = tree::open_folder(name, real_folder);
    for (const tree::Entry& entry : tree::list(folder))
      remove(folder.get(), entry.name, tree::child_of(path, entry.name),
             tree::stamp_of(folder.get(), entry.name), depth + 1);
  }

  void compare(const Fd& ours, const Fd& real, const std::string& path, bool is_opaque, unsigned depth) {
    if (depth == tree::deepest) {
      throw failure("the run made folders more than {} deep in {}", tree::deepest, path.substr(0, 200))
          .with_remedy("drop its changes with `pvisor discard`");
    }
    const std::vector<tree::Entry> entries = tree::list(ours);
    for (const tree::Entry& entry : is_opaque ? tree::list(real) : std::vector<tree::Entry>()) {
      if (!std::ranges::binary_search(entries, entry.name, {}, &tree::Entry::name))
        remove(real.get(), entry.name, tree::child_of(path, entry.name),
               tree::stamp_of(real.get(), entry.name), depth);
    }
    for (const tree::Entry& entry : entries)
      compare_entry(ours, real, entry.name, tree::child_of(path, entry.name), is_opaque, depth);
  }

  void compare_entry(const Fd& ours, const Fd& real, const std::string& name, const std::string& path,
                     bool is_opaque, unsigned depth) {
    const tree::Stamp now = tree::stamp_of(ours.get(), name);
    tree::Stamp before = tree::stamp_of(real.get(), name);
    const bool is_new = !before;
    if (now.type() != before.type()) {
      if (!(is_ours_ && now.is_folder())) remove(real.get(), name, path, before, depth);
      before = {};
    }
    if (!is_content(now)) return;
    // The list has the mode, so the tree can be left open to us.
    if (now.is_folder() && (now.mode & 0700) != 0700)
      check(fchmodat(ours.get(), name.c_str(), (now.mode & 07777) | 0700, 0), "open up {}", path);
    const bool has_same_mode = ((now.mode ^ before.mode) & 01777) == 0;
    if (!now.is_folder()) {
      if (before && has_same_mode && is_same(ours, real, name)) return;
      add(path, before ? Kind::modified : Kind::added, now.mode, before);
      const tree::Stamp parent =
          is_new && !is_ours_ && !is_opaque ? tree::stamp_of(real.get(), "") : tree::Stamp{.mode = S_IFDIR};
      if ((parent ? parent.modified_ns >= started_ns_ : is_gone_) && has_overlay_mark(ours, name, "origin"))
        orphans_.emplace_back(list_.size() - 1, now);
      return;
    }
    const std::size_t count = list_.size();
    if (!before) add(path, Kind::added, is_ours_ ? S_IFDIR | 0755 : now.mode, before);
    if (before && !has_same_mode && !is_ours_) add(path, Kind::modified, now.mode, before);
    // It was there during the run: in the project's caches, or until it was removed outside.
    const bool was_there = is_new && has_overlay_mark(ours, name, "origin");
    const bool outer_is_gone = std::exchange(is_gone_, was_there);
    compare(tree::open_folder(name, ours.get()), before ? tree::open_folder(name, real.get()) : Fd(), path,
            before && (is_opaque || has_overlay_mark(ours, name, "opaque")), depth + 1);
    is_gone_ = outer_is_gone;
    if (is_new && (was_there || is_ours_) && list_.size() == count + 1) list_.pop_back();
  }

  static bool is_same(const Fd& ours, const Fd& real, const std::string& name) try {
    return tree::have_same_content(ours.get(), name, real.get(), name);
  } catch (const Error&) {
    return false;
  }

  std::int64_t started_ns_;
  std::vector<Change>& list_;
  std::uint32_t tree_ = 0;
  bool is_ours_ = false;
  bool is_gone_ = false;
  std::vector<std::pair<std::size_t, tree::Stamp>> orphans_;
  std::set<std::pair<std::int64_t, std::int64_t>> removed_;  // Sizes and times, which a rename keeps.
};

/// With a slash before every other character, so that what is in a folder follows it directly.
bool comes_first(const Change& one, const Change& other) {
  const auto [a, b] = std::ranges::mismatch(one.path, other.path);
  if (a == one.path.end() || b == other.path.end()) return b != other.path.end();
  return *a == '/' || (*b != '/' && static_cast<unsigned char>(*a) < static_cast<unsigned char>(*b));
}

}  // namespace

bool has_overlay_mark(const Fd& folder, const std::string& name, const char* mark) {
  char value = 'y';  // "opaque" has other values.
  const std::string path = fmt::format("/proc/self/fd/{}/{}", folder.get(), name);
  const bool has_value = std::string_view(mark) == "opaque";
  return lgetxattr(path.c_str(), fmt::format("user.overlay.{}", mark).c_str(), &value, has_value ? 1 : 0) >=
             0 &&
         value == 'y';
}

void find_changes(Changes& changes, std::int64_t started_ns) {
  std::vector<Change> all;
  Scan scan(started_ns, all);
  for (std::uint32_t number = 0; number < changes.trees.size(); ++number)
    scan.compare_tree(changes.folder, changes.trees[number], number);
  std::ranges::stable_sort(all, comes_first);
  for (Change& change : all) {
    while (!changes.list.empty() && changes.list.back().path == change.path &&
           changes.list.back().tree != change.tree)
      changes.list.pop_back();
    changes.list.push_back(std::move(change));
  }
}

}  // namespace pvisor::launcher::held
