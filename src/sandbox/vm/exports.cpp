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
  const Path& stage = vm.export_dir;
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
    const Path place = stage / shared_tag / std::to_string(number++);
    make_mount_point(place, path);
    bind(path, place);
    propagate(place, MS_SLAVE);
  }
  const Path root = stage / root_tag;
  fs::create_directory(root);
  bind(vm.rootfs.value_or("/"), root, Access::read_only);
  propagate(root, MS_SLAVE);
  for (const char* left_out : {"proc", "sys", "dev", "run"}) {
    if (fs::is_directory(fs::symlink_status(root / left_out)))
      mount_new("tmpfs", root / left_out, MS_RDONLY, "mode=0755");
  }
}

}  // namespace pvisor::sandbox
