#include "pvisor/launcher/vm_image/vm_host.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <functional>

#include "initramfs.hpp"
#include "kernel.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/processor/processor.hpp"

namespace pvisor::launcher {
namespace {

namespace fs = std::filesystem;

std::string size_and_time(const Path& file) {
  return fmt::format("{} {}\n", fs::file_size(file), fs::last_write_time(file).time_since_epoch().count());
}

std::string fingerprint(const Path& file) { return file.native() + ' ' + size_and_time(file); }

/// Holds the size and time that the cached file had once it was whole and on the disk.
Path seal_of(const Path& cached) { return cached.native() + ".seal"; }

/// Opens what was made from `sources`, making it first if need be. It then takes the place of the last of its
/// kind.
Fd cached(const std::string& kind, const std::string& sources, const std::function<std::string()>& make) {
  const Path path = places::cache() / fmt::format("{}-{:016x}", kind, std::hash<std::string>()(sources));
  if (Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
      file && size_and_time(path_of(file)) == read_file_if_any(seal_of(path)))
    return file;
  make_private_directories(places::cache());
  std::error_code in_use;
  for (const auto& entry : fs::directory_iterator(places::cache())) {
    const bool is_old =
        entry.last_write_time(in_use) < fs::file_time_type::clock::now() - std::chrono::hours(1);
    if (is_old && entry.path().filename().native().starts_with(kind)) fs::remove(entry.path(), in_use);
  }
  replace_file(path, make());
  Fd file(check(open(path.c_str(), O_RDONLY | O_CLOEXEC), "open {}", path.native()));
  if (fdatasync(file.get()) == 0) replace_file(seal_of(path), size_and_time(path_of(file)));
  return file;
}

bool kvm_works() {
  return Fd(open("/dev/kvm", O_RDWR | O_CLOEXEC)) &&
         processor::runs_guests(read_file_if_any("/proc/cpuinfo"));
}

std::optional<Path> find_virtiofsd(const std::string& search) {
  for (const char* place : {"/usr/libexec/virtiofsd", "/usr/lib/virtiofsd", "/usr/lib/qemu/virtiofsd"}) {
    if (access(place, X_OK) == 0) return place;
  }
  return places::program("virtiofsd", search);
}

}  // namespace

VmHost find_vm_host(const std::optional<Path>& kernel_image, const std::string& search) {
  const auto qemu = places::program(processor::qemu, search);
  if (!qemu) throw failure("a VM needs QEMU").with_remedy("install the package {}", processor::qemu_package);
  const Path init = places::installed("lib/pvisor/guest-init");
  if (access(init.c_str(), R_OK) < 0)
    throw failure("{} is missing", init.native()).with_remedy("install pvisor again");
  const Kernel kernel = find_kernel(kernel_image);
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  const auto virtiofsd =
      kernel.has_virtiofs && descriptors.rlim_max >= 16384 ? find_virtiofsd(search) : std::nullopt;
  return {*qemu,
          kvm_works(),
          kernel.version,
          kernel.modules_folder,
          virtiofsd,
          virtiofsd ? static_cast<std::uint32_t>(std::min<rlim_t>(descriptors.rlim_max, 1'000'000)) : 0,
          cached("kernel", fingerprint(kernel.image), [&] { return bootable_image(kernel); }),
          cached("initramfs", fingerprint(kernel.image) + fingerprint(init),
                 [&] { return build_initramfs(kernel, init); })};
}

}  // namespace pvisor::launcher
