#include <sys/mount.h>

#include <set>

#include "pvisor/base/error.hpp"
#include "pvisor/sandbox/files/mounts.hpp"
#include "pvisor/sandbox/vm/machine.hpp"
#include "pvisor/sandbox/vm_init/protocol.hpp"

namespace pvisor::sandbox {

namespace fs = std::filesystem;

/// It is the host's mounts that make the root read-only and keep guarded files so. Root in the guest can't
/// undo them.
void stage_exports(const control::VmSpec& vm) {
  const Path stage = export_dir;
  std::vector<Fd> shared;  // Before the stage can cover one.
  for (const Path& path : vm.shared) shared.push_back(locate(path, 0));
  mount_new("tmpfs", stage, 0, "mode=0755");
  // A guard that is put back during the run must reach the exports too, and nothing may flow the other way.
  const auto propagate = [](const Path& path, unsigned long how) {
    check(mount(nullptr, path.c_str(), nullptr, MS_REC | how, nullptr), "export {}", path.native());
  };
  propagate("/", MS_SHARED);
  propagate(stage, MS_PRIVATE);
  fs::create_directory(stage / shared_tag);
  std::size_t number = 0;
  for (const Path& path : vm.shared) {
    const bool is_system = path == "/" || is_within(path, "/proc") || is_within(path, "/sys") ||
                           path == "/dev" || path == "/run";
    if (is_system)
      throw failure("{} cannot be shared with a VM", path.native()).with_remedy("run from another folder");
    const Path place = stage / shared_tag / std::to_string(number);
    const Path source = path_of(shared[number++]);
    make_mount_point(place, source);
    bind(source, place);
    propagate(place, MS_SLAVE);
  }
  const Path root = stage / root_tag;
  fs::create_directory(root);
  bind(vm.rootfs.value_or("/"), root);
  propagate(root, MS_SLAVE);
  mount_attr read_only{.attr_set = MOUNT_ATTR_RDONLY};
  check(mount_setattr(AT_FDCWD, root.c_str(), AT_RECURSIVE, &read_only, sizeof read_only), "export the root");
  for (const char* left_out : {"proc", "sys", "dev", "run"}) {
    if (fs::is_directory(fs::symlink_status(root / left_out)))
      mount_new("tmpfs", root / left_out, MS_RDONLY, "mode=0755");
  }
}

}  // namespace pvisor::sandbox
