#include "pvisor/launcher/vm_image/vm_host.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <functional>

#include "initramfs.hpp"
#include "kernel.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/os/places.hpp"

namespace pvisor::launcher {
namespace {

namespace fs = std::filesystem;

std::string fingerprint(const Path& file) {
  return fmt::format("{} {} {}\n", file.native(), fs::file_size(file),
                     fs::last_write_time(file).time_since_epoch().count());
}

/// Opens what was made from `sources`, making it first if need be. It then takes the place of the last of its
/// kind.
Fd cached(const std::string& kind, const std::string& sources, const std::function<std::string()>& make) {
  const Path path = places::cache() / fmt::format("{}-{:016x}", kind, std::hash<std::string>()(sources));
  if (Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC)); file) return file;
  make_private_directories(places::cache());
  std::error_code in_use;
  for (const auto& entry : fs::directory_iterator(places::cache())) {
    const bool is_old =
        entry.last_write_time(in_use) < fs::file_time_type::clock::now() - std::chrono::hours(1);
    if (is_old && entry.path().filename().native().starts_with(kind)) fs::remove(entry.path(), in_use);
  }
  replace_file(path, make());
  return Fd(check(open(path.c_str(), O_RDONLY | O_CLOEXEC), "open {}", path.native()));
}

/// On some nested hosts the device opens and no guest ever runs. There the processor shows neither flag.
bool kvm_works() {
  if (!Fd(open("/dev/kvm", O_RDWR | O_CLOEXEC))) return false;
  const std::string processors = read_file_if_any("/proc/cpuinfo");
  const auto words = split(processors, " \n");
  return contains(words, "vmx") || contains(words, "svm");
}

}  // namespace

VmHost find_vm_host(const std::optional<Path>& kernel_image) {
  const auto qemu = places::program("qemu-system-x86_64");
  if (!qemu) throw failure("a VM needs QEMU").with_remedy("install the package qemu-system-x86");
  const Path init = places::installed("lib/pvisor/guest-init");
  if (access(init.c_str(), R_OK) < 0)
    throw failure("{} is missing", init.native()).with_remedy("install pvisor again");
  const Kernel kernel = find_kernel(kernel_image);
  return {*qemu, kvm_works(), kernel.version,
          cached("kernel", fingerprint(kernel.image), [&] { return bootable_image(kernel); }),
          cached("initramfs", fingerprint(kernel.image) + fingerprint(init),
                 [&] { return build_initramfs(kernel, init); })};
}

}  // namespace pvisor::launcher
