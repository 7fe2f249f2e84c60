#include "pvisor/launcher/plan/paths.hpp"

#include <fnmatch.h>
#include <mntent.h>

#include <array>
#include <memory>

#include "pvisor/base/text.hpp"

namespace pvisor::launcher {
namespace {

namespace fs = std::filesystem;

void add_matches(const Path& so_far, Path::iterator part, Path::iterator end, std::vector<Path>& found) {
  if (part == end) return found.push_back(so_far);
  const auto next = std::next(part);
  if (tree::stamp_of(so_far / *part) && *part != "**") {
    add_matches(so_far / *part, next, end, found);
    // The folders above the current one are meant as they are. A workload could make a file named *.
    if (std::error_code unknown; is_within(fs::current_path(unknown), so_far / *part)) return;
  }
  if (!is_glob(*part)) return;
  if (*part == "**") add_matches(so_far, next, end, found);
  std::error_code unknown;
  for (const tree::Entry& entry : tree::list(tree::open_folder(fs::canonical(so_far, unknown)))) {
    if (*part == "**") {
      if (entry.type == DT_DIR) add_matches(so_far / entry.name, part, end, found);
    } else if (fnmatch(part->c_str(), entry.name.c_str(), 0) == 0) {
      add_matches(so_far / entry.name, next, end, found);
    }
  }
}

}  // namespace

const PathResolver::Resolved& PathResolver::resolve(const std::string& path) {
  if (const auto known = known_.find(path); known != known_.end()) return known->second;
  Resolved resolved{"/"};
  const std::string name = tree::name_in(path);
  if (path != "/") resolved = resolve(tree::parent_of(path));
  if (name == "..") resolved.path = tree::parent_of(resolved.path);
  if (!name.empty() && name != "." && name != "..") resolved.path = tree::child_of(resolved.path, name);
  if (resolved.first_missing.empty()) {
    resolved.stamp = tree::stamp_of(resolved.path);
    resolved.is_absent = !resolved.stamp && errno == ENOENT;
    if (S_ISLNK(resolved.stamp.mode)) {
      std::error_code unknown;
      const Path real = fs::canonical(resolved.path, unknown);
      resolved.stamp = unknown ? tree::Stamp() : tree::stamp_of(resolved.path = real);
    }
    if (!resolved.stamp) resolved.first_missing = resolved.path;
  }
  return known_[path] = std::move(resolved);
}

std::vector<Path> expand_glob(const Path& pattern) {
  std::vector<Path> found;
  add_matches("/", std::next(pattern.begin()), pattern.end(), found);
  return found;
}

PathMap<bool> list_mounts() {
  const std::unique_ptr<FILE, int (*)(FILE*)> table(setmntent("/proc/self/mounts", "re"), endmntent);
  PathMap<bool> mounts;
  mntent entry{};
  std::array<char, 16384> buffer;
  while (table &&
         getmntent_r(table.get(), &entry, buffer.data(), static_cast<int>(buffer.size())) != nullptr) {
    mounts[entry.mnt_dir] =
        contains(spellings("ext2", "ext3", "ext4", "xfs", "btrfs", "bcachefs", "f2fs", "zfs", "tmpfs"),
                 entry.mnt_type);
  }
  return mounts;
}

}  // namespace pvisor::launcher
