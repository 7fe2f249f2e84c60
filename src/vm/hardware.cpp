#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <functional>

#include "kernel.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/base/places.hpp"
#include "pvisor/vm/machine.hpp"

namespace pvisor::vm {
namespace {

namespace fs = std::filesystem;

/// The "newc" form of cpio, which is what the kernel unpacks.
class Archive {
 public:
  void add(std::string_view name, unsigned mode, std::string_view content = {}) {
    text_ += fmt::format("070701{:08x}{:08x}{:016x}{:08x}{:08x}{:08x}{:032x}{:08x}{:08x}{}", ++files_, mode,
                         0, 1, 0, content.size(), 0, name.size() + 1, 0, name);
    text_.resize((text_.size() + 4) / 4 * 4);
    text_ += content;
    text_.resize((text_.size() + 3) / 4 * 4);
  }
  std::string finish() {
    add("TRAILER!!!", 0);
    return std::move(text_);
  }

 private:
  std::string text_;
  unsigned files_ = 0;
};

std::string build_initramfs(const Kernel& kernel, const Path& init) {
  Archive archive;
  archive.add("init", S_IFREG | 0755, read_file(init));
  archive.add("modules", S_IFDIR | 0755);
  int place = 0;
  for (const Path& module : kernel.modules) {
    const bool packed = module.extension() == ".xz";
    const std::string content = read_file(module);
    archive.add(
        fmt::format("modules/{:02}-{}", place++, (packed ? module.stem() : module.filename()).native()),
        S_IFREG | 0644, packed ? decompress_xz(content) : content);
  }
  return archive.finish();
}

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

Hardware find_hardware(const std::optional<Path>& kernel_image) {
  const auto qemu = places::program("qemu-system-x86_64");
  if (!qemu) fail("a VM needs QEMU; install the package qemu-system-x86");
  const Path init = places::installed("lib/pvisor/guest-init");
  if (access(init.c_str(), R_OK) < 0) fail("{} is missing; install pvisor again", init.native());
  const Kernel kernel = find_kernel(kernel_image);
  return {*qemu, kvm_works(), kernel.version,
          cached("kernel", fingerprint(kernel.image), [&] { return bootable_image(kernel); }),
          cached("initramfs", fingerprint(kernel.image) + fingerprint(init),
                 [&] { return build_initramfs(kernel, init); })};
}

}  // namespace pvisor::vm
