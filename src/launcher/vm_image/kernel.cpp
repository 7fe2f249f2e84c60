#include "kernel.hpp"

#include <fcntl.h>
#include <lzma.h>
#include <unistd.h>

#include <cstring>
#include <map>

#include "pvisor/base/error.hpp"
#include "pvisor/base/text.hpp"
#include "pvisor/os/places.hpp"

namespace pvisor::launcher {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

constexpr auto needed_modules =
    spellings("virtio_mmio", "virtio_console", "virtio_net", "9pnet_virtio", "9p", "overlay");

/// A little-endian field of the x86 boot header.
std::size_t field(std::string_view image, std::size_t at, std::size_t size) {
  std::size_t value = 0;
  image.substr(std::min(at, image.size())).copy(reinterpret_cast<char*>(&value), size);
  return value;
}

std::string version_of(const Path& image) {
  const Fd file(check(open(image.c_str(), O_RDONLY | O_CLOEXEC), "open the kernel {}", image.native()));
  std::string start(0x10200, '\0');
  check(read(file.get(), start.data(), start.size()), "read the kernel {}", image.native());
  if (start.substr(0x202, 4) != "HdrS")
    throw failure("{} is not a Linux kernel for x86", image.native()).with_remedy("name a vmlinuz file");
  const std::string_view text = std::string_view(start).substr(0x200 + field(start, 0x20e, 2));
  return std::string(text.substr(0, text.find_first_of(" /\0"sv)));
}

std::string_view module_name(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path.substr(0, path.find('.'));
}

void find_modules(Kernel& kernel) {
  const Path& folder = kernel.modules_folder;
  const std::string dependencies = read_file(folder / "modules.dep");
  const std::string built_in = read_file_if_any(folder / "modules.builtin");
  std::vector<Path>& order = kernel.modules;
  const auto add = [&](std::string_view name) {
    const std::string file = fmt::format("/{}.ko", name);
    for (std::size_t at = 0; (at = dependencies.find(file, at)) != std::string::npos; ++at) {
      const std::size_t start = dependencies.rfind('\n', at) + 1;
      const auto files =
          split(std::string_view(dependencies).substr(start, dependencies.find('\n', at) - start), ": ");
      if (module_name(files[0]) != name) continue;
      for (auto each = files.rbegin(); each != files.rend(); ++each) {
        if (!contains(order, folder / *each)) order.push_back(folder / *each);
      }
      return true;
    }
    return built_in.find(file) != std::string::npos;
  };
  for (const std::string_view name : needed_modules) {
    if (!add(name))
      throw failure("the kernel in {} lacks the driver {}", folder.native(), name)
          .with_remedy("install the package linux-image-amd64, and not the cloud one");
  }
  kernel.has_virtiofs = add("virtiofs");
}

Kernel examine(const Path& image) {
  Kernel kernel{fs::canonical(image), version_of(image)};
  for (const Path& root : {kernel.image.parent_path().parent_path(), Path("/")}) {
    const Path folder = root / "lib/modules" / kernel.version;
    if (!fs::exists(folder)) continue;
    kernel.modules_folder = folder;
    find_modules(kernel);
    break;
  }
  return kernel;  // Without a folder of modules, its drivers must be built in.
}

}  // namespace

Kernel find_kernel(const std::optional<Path>& named) {
  if (named) {
    if (access(named->c_str(), R_OK) < 0)
      throw failure("--kernel {}: {}", named->native(), error_text(errno))
          .with_remedy("name a readable vmlinuz file");
    return examine(*named);
  }
  std::string problem = "a VM needs a kernel; install the package linux-image-amd64, or pass --kernel FILE";
  for (const Path& folder : {places::installed("lib/pvisor/kernel/boot"), Path("/boot")}) {
    Strings images;
    std::error_code none;
    for (const auto& entry : fs::directory_iterator(folder, none)) {
      if (entry.path().filename().native().starts_with("vmlinuz-")) images.push_back(entry.path());
    }
    std::ranges::sort(images, [](const std::string& a, const std::string& b) {
      return strverscmp(a.c_str(), b.c_str()) > 0;
    });
    for (const std::string& image : images) {
      try {
        return examine(image);
      } catch (const Error& error) {
        problem = fmt::format("{}, or pass --kernel FILE", error.what());
      }
    }
  }
  throw Error(problem);
}

std::string decompress_xz(std::string_view packed) {
  lzma_stream stream = LZMA_STREAM_INIT;
  lzma_ret state = lzma_stream_decoder(&stream, UINT64_MAX, 0);
  stream.next_in = reinterpret_cast<const std::uint8_t*>(packed.data());
  stream.avail_in = packed.size();
  std::string plain;
  while (state == LZMA_OK) {
    plain.resize(stream.total_out + (std::size_t{1} << 20));
    stream.next_out = reinterpret_cast<std::uint8_t*>(plain.data()) + stream.total_out;
    stream.avail_out = plain.size() - stream.total_out;
    state = lzma_code(&stream, LZMA_FINISH);
  }
  plain.resize(stream.total_out);
  lzma_end(&stream);
  if (state != LZMA_STREAM_END)
    throw failure("the kernel or one of its modules is damaged").with_remedy("install its package again");
  return plain;
}

std::string bootable_image(const Kernel& kernel) {
  std::string image = read_file(kernel.image);
  const std::size_t payload = (field(image, 0x1f1, 1) + 1) * 512 + field(image, 0x248, 4);
  const std::string_view packed =
      std::string_view(image).substr(std::min(payload, image.size()), field(image, 0x24c, 4));
  if (!packed.starts_with("\xfd"
                          "7zXZ"))
    return image;
  std::string plain = decompress_xz(packed);
  constexpr auto pvh_entry_note = "\x12\0\0\0Xen\0"sv;
  return plain.find(pvh_entry_note) != std::string::npos ? plain : image;
}

}  // namespace pvisor::launcher
