#include "initramfs.hpp"

#include <sys/stat.h>

#include "decompress.hpp"
#include "pvisor/base/error.hpp"

namespace pvisor::launcher {
namespace {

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

}  // namespace

std::string build_initramfs(const Kernel& kernel, const Path& init) {
  Archive archive;
  archive.add("init", S_IFREG | 0755, read_file(init));
  archive.add("modules", S_IFDIR | 0755);
  int place = 0;
  for (const Path& module : kernel.modules) {
    archive.add(fmt::format("modules/{:02}-{}", place++, module.stem().native()), S_IFREG | 0644,
                decompress(read_file(module)));
  }
  return archive.finish();
}

}  // namespace pvisor::launcher
