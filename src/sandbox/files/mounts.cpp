#include "pvisor/sandbox/files/mounts.hpp"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "pvisor/base/error.hpp"

namespace pvisor::sandbox {
namespace {

int set_read_only(int base, const char* path) {
  mount_attr attributes{.attr_set = MOUNT_ATTR_RDONLY};
  return mount_setattr(base, path, AT_EMPTY_PATH | AT_RECURSIVE, &attributes, sizeof attributes);
}

}  // namespace

void mount_new(const char* type, const Path& at, unsigned long flags, const std::string& options,
               const char* source) {
  check(mount(source, at.c_str(), type, flags, options.c_str()), "mount {} on {}", type, at.native());
}

void bind(const Path& from, const Path& at, Access access) {
  const Fd tree(check(open_tree(AT_FDCWD, from.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE),
                      "bind {}", from.native()));
  if (access == Access::read_only) check(set_read_only(tree.get(), ""), "make {} read-only", at.native());
  check(move_mount(tree.get(), "", AT_FDCWD, at.c_str(), MOVE_MOUNT_F_EMPTY_PATH), "mount on {}",
        at.native());
}

void make_read_only(const Path& mount) {
  check(set_read_only(AT_FDCWD, mount.c_str()), "make {} read-only", mount.native());
}

void make_mount_point(const Path& at, const Path& source) {
  if (std::filesystem::exists(at)) return;
  const bool is_folder = std::filesystem::is_directory(source);
  std::filesystem::create_directories(is_folder ? at : at.parent_path());
  if (!is_folder) write_file(at, "");
}

bool is_mount_point(const Path& path) {
  struct statx status {};
  return statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, 0, &status) == 0 &&
         (status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

}  // namespace pvisor::sandbox
