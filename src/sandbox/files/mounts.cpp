#include "pvisor/sandbox/files/mounts.hpp"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "pvisor/base/error.hpp"

namespace pvisor::sandbox {

void mount_new(const char* type, const Path& at, unsigned long flags, const std::string& options,
               const char* source) {
  check(mount(source, at.c_str(), type, flags, options.c_str()), "mount {} on {}", type, at.native());
}

Fd make_tmpfs() {
  const Fd context(check(fsopen("tmpfs", FSOPEN_CLOEXEC), "make a tmpfs"));
  check(fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0), "make a tmpfs");
  return Fd(
      check(fsmount(context.get(), FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV), "mount a tmpfs"));
}

Fd copy_mounts(const Fd& from, Access access) {
  constexpr unsigned whole = AT_EMPTY_PATH | AT_RECURSIVE;
  Fd copy(check(open_tree(from.get(), "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | whole), "copy a mount"));
  // Private, since a mount that the host made later would arrive writable.
  mount_attr attributes{.attr_set = MOUNT_ATTR_RDONLY, .propagation = MS_PRIVATE};
  if (access == Access::read_only)
    check(mount_setattr(copy.get(), "", whole, &attributes, sizeof attributes), "make a mount read-only");
  return copy;
}

void attach(const Fd& mounts, const Fd& at) {
  check(move_mount(mounts.get(), "", at.get(), "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
        "mount");
}

void bind(const Path& from, const Path& at, Access access) {
  at_place(at.native(), [&] {
    const Fd source(check(open(from.c_str(), O_PATH | O_CLOEXEC), "open {}", from.native()));
    attach(copy_mounts(source, access),
           Fd(check(open(at.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC), "open it")));
  });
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
