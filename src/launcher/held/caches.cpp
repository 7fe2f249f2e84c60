#include "pvisor/launcher/held/caches.hpp"

#include <sys/file.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "pvisor/base/error.hpp"
#include "pvisor/launcher/held/changes.hpp"

namespace pvisor::launcher::held {
namespace {

using control::FileAccess;

/// With more, because runs always overlap, generations are merged under those runs, which may then miss some
/// of their cache.
constexpr std::size_t most_generations = 64;

Fd locked(const std::string& path, int how, int start = AT_FDCWD) {
  Fd folder = tree::open_folder(path, start);
  return folder && flock(folder.get(), how) == 0 ? std::move(folder) : Fd();
}

/// Oldest first.
Strings generations_in(const Fd& folder) {
  Strings names;
  for (tree::Entry& entry : tree::list(folder)) {
    if (parse_number(entry.name)) names.push_back(std::move(entry.name));
  }
  return names;
}

/// A folder must be writable to be given another parent.
void move_entry(const Fd& from, const Fd& to, const std::string& name) {
  const tree::OwnerAccess access(from.get(), name);
  tree::remove(to.get(), name);
  check(renameat(from.get(), name.c_str(), to.get(), name.c_str()), "move {}", name);
}

/// Returns whether there was anything to take.
bool take_cached(const control::FilePlan& plan, const Fd& upper, const Path& path, const Path& generation) {
  bool took = false;
  const bool is_cached = plan.access_at(path) == FileAccess::cached;
  if (!is_cached && std::ranges::none_of(plan.rules_below(path),
                                         [](const auto& rule) { return rule.second == FileAccess::cached; }))
    return false;
  const tree::OwnerAccess access(upper.get(), "");
  const Path mirror = generation / path.relative_path();
  for (const tree::Entry& entry : tree::list(upper)) {
    const Path inner = path / entry.name;
    if (plan.access_at(inner) == FileAccess::cached &&
        (entry.type != DT_DIR || plan.rules_below(inner).empty())) {
      move_entry(upper, tree::make_folders(mirror), entry.name);
      took = true;
    } else if (entry.type == DT_DIR) {
      const bool took_below =
          take_cached(plan, tree::open_folder(entry.name, upper.get()), inner, generation);
      if ((took_below && !has_overlay_mark(upper, entry.name, "opaque")) ||
          plan.access_at(inner) == FileAccess::cached)
        unlinkat(upper.get(), entry.name.c_str(), AT_REMOVEDIR);
      took |= took_below;
    }
  }
  // An overlay shows the topmost layer's mode.
  if (took) chmod(mirror.c_str(), (tree::stamp_of(upper.get(), "").mode & 0777) | 0700);
  return took;
}

/// At any step, the two still make the same overlay. In the oldest, a removal has nothing left to remove.
void merge(const Fd& newer, const Fd& older, bool is_oldest, unsigned depth) {
  const tree::OwnerAccess from(newer.get(), "");
  const tree::OwnerAccess to(older.get(), "");
  for (const tree::Entry& entry : tree::list(newer)) {
    const tree::Stamp there = tree::stamp_of(older.get(), entry.name);
    const bool adds_to_folder =
        entry.type == DT_DIR && depth < tree::deepest && !has_overlay_mark(newer, entry.name, "opaque");
    if (entry.type == DT_CHR && is_oldest) {
      tree::remove(older.get(), entry.name);
    } else if (adds_to_folder && (there.is_folder() ||
                                  (!there && is_oldest && has_overlay_mark(newer, entry.name, "origin")))) {
      mkdirat(older.get(), entry.name.c_str(), 0700);
      const Fd inner = tree::open_folder(entry.name, older.get());
      merge(tree::open_folder(entry.name, newer.get()), inner, is_oldest, depth + 1);
      fchmod(inner.get(), tree::stamp_of(newer.get(), entry.name).mode & 0777);
    } else {
      if (adds_to_folder && there)
        fsetxattr(tree::open_folder(entry.name, newer.get()).get(), "user.overlay.opaque", "y", 1, 0);
      move_entry(newer, older, entry.name);
    }
  }
}

}  // namespace

std::vector<Path> ProjectCaches::use_generations() {
  const Fd folder = locked(folder_, LOCK_SH);
  std::vector<Path> generations;
  for (const std::string& name : generations_in(folder)) {
    in_use_.push_back(locked(name, LOCK_SH, folder.get()));
    generations.insert(generations.begin(), folder_ / name);
  }
  return generations;
}

void ProjectCaches::create(const Path& project) const {
  std::ignore = symlinkat(project.c_str(), tree::make_folders(folder_).get(), "project");
}

Path ProjectCaches::use_direct_folder(const Path& project) {
  create(project);
  in_use_.push_back(tree::make_folders(folder_ / "direct"));
  flock(in_use_.back().get(), LOCK_SH);
  return folder_ / "direct";
}

void ProjectCaches::add_generation(const control::FilePlan& plan, const Path& spare,
                                   const Path& project) const {
  for (const control::Overlay& overlay : plan.overlays)
    take_cached(plan, tree::open_folder(overlay.upper), overlay.root, spare);
  if (!tree::stamp_of(spare)) return;
  create(project);
  const Fd folder = locked(folder_, LOCK_EX);
  Strings names = generations_in(folder);
  const auto name_after = [](const std::string& name) {
    return fmt::format("{:012}", parse_number(name).value_or(0) + 1);
  };
  // The first is made by merging too, which rids it of removals.
  if (names.empty()) mkdirat(folder.get(), names.emplace_back(name_after("0")).c_str(), 0700);
  check(renameat(AT_FDCWD, spare.c_str(), folder.get(), name_after(names.back()).c_str()),
        "keep the caches in {}", folder_.native());
  merge_unused(folder);
}

void ProjectCaches::merge_unused(const Fd& folder) const {
  const Strings names = generations_in(folder);
  std::size_t count = names.size();
  for (std::size_t older = 0, newer = 1; newer < names.size(); ++newer) {
    const int how = count > most_generations ? LOCK_SH : LOCK_EX | LOCK_NB;
    const Fd into = locked(names[older], how, folder.get());
    const Fd from = locked(names[newer], how, folder.get());
    if (!into || !from) {
      older = newer;
      continue;
    }
    merge(from, into, older == 0, 0);
    tree::remove(folder.get(), names[newer]);
    --count;
  }
}

Path ProjectCaches::project() const {
  std::error_code unknown;
  return std::filesystem::read_symlink(folder_ / "project", unknown);
}

bool ProjectCaches::remove(bool dry_run) const {
  const Fd folder = locked(folder_, LOCK_EX);
  const bool is_used = std::ranges::any_of(tree::list(folder), [&](const tree::Entry& entry) {
    return entry.type == DT_DIR && !locked(entry.name, LOCK_EX | LOCK_NB, folder.get());
  });
  if (!is_used && !dry_run) tree::remove(AT_FDCWD, folder_);
  return !is_used;
}

}  // namespace pvisor::launcher::held
