#include "kernel.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <map>

#include "decompress.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/base/text.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/processor/processor.hpp"

namespace pvisor::launcher {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

constexpr auto needed_modules =
    spellings("virtio_mmio", "virtio_console", "virtio_net", "9pnet_virtio", "9p", "overlay");

std::optional<Path> modules_folder_of(const Path& image, const std::string& version) {
  for (const Path& root : {image.parent_path().parent_path(), Path("/")}) {
    const Path folder = root / "lib/modules" / version;
    if (!version.empty() && fs::exists(folder)) return folder;
  }
  return std::nullopt;
}

std::string first_word(std::string_view text) {
  return std::string(text.substr(0, text.find_first_of(" /\0"sv)));
}

/// From its header, or else from where its package put it, or else, slowly, from the kernel's own banner.
std::string version_of(const Path& image) {
  const Fd file(open(image.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno == EACCES)  // As on Ubuntu.
    throw failure("only root can read the kernel {}", image.native())
        .with_remedy("run `sudo chmod a+r {}`", shell_quote(image.native()));
  std::string start(0x10200, '\0');
  check(file ? read(file.get(), start.data(), start.size()) : -1, "read the kernel {}", image.native());
  const auto text = processor::kernel_header_text(start);
  if (!text)
    throw failure("{} is not a Linux kernel for {}", image.native(), processor::name)
        .with_remedy("name a vmlinuz file");
  if (!text->empty()) return first_word(*text);

  const std::string name = image.filename();
  for (const std::string& version :
       {name.substr(name.find('-') + 1), image.parent_path().filename().native()}) {
    if (modules_folder_of(image, version)) return version;
  }
  constexpr auto banner = "Linux version "sv;
  const std::string plain = decompress(processor::kernel_payload(read_file(image)));
  const std::size_t at = plain.find(banner);
  return at == std::string::npos ? "" : first_word(std::string_view(plain).substr(at + banner.size()));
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
          .with_remedy("install a kernel for general use, such as Debian's {}", processor::kernel_package);
  }
  kernel.has_virtiofs = add("virtiofs");
}

Kernel examine(const Path& image) {
  Kernel kernel{fs::canonical(image)};
  kernel.version = version_of(kernel.image);
  // Without a folder of modules, its drivers must be built in.
  kernel.modules_folder = modules_folder_of(kernel.image, kernel.version).value_or("");
  if (!kernel.modules_folder.empty()) find_modules(kernel);
  return kernel;
}

/// Newest first. Fedora and Arch keep each with its modules, and the others in /boot.
Strings images_in(const Path& folder) {
  Strings images;
  std::error_code none;
  for (const auto& entry : fs::directory_iterator(folder, none)) {
    if (entry.path().filename().native().starts_with("vmlinuz-")) images.push_back(entry.path());
    if (fs::exists(entry.path() / "vmlinuz", none)) images.push_back(entry.path() / "vmlinuz");
  }
  std::ranges::sort(images, [](const std::string& a, const std::string& b) {
    return strverscmp(a.c_str(), b.c_str()) > 0;
  });
  return images;
}

}  // namespace

Kernel find_kernel(const std::optional<Path>& named) {
  if (named) {
    if (access(named->c_str(), F_OK) < 0)
      throw failure("--kernel {}: {}", named->native(), error_text(errno)).with_remedy("name a vmlinuz file");
    return examine(*named);
  }
  std::optional<Error> problem;
  for (const Path& folder :
       {places::installed("lib/pvisor/kernel/boot"), Path("/lib/modules"), Path("/boot")}) {
    for (const std::string& image : images_in(folder)) {
      try {
        return examine(image);
      } catch (const Error& error) {
        if (!problem)
          problem = error.with_remedy("{}{}pass --kernel FILE", error.remedy(),
                                      error.remedy().empty() ? "" : ", or ");
      }
    }
  }
  throw problem.value_or(
      failure("a VM needs a kernel")
          .with_remedy("install the package {}, or pass --kernel FILE", processor::kernel_package));
}

std::string bootable_image(const Kernel& kernel) {
  std::string image = read_file(kernel.image);
  std::string plain = decompress(processor::kernel_payload(image));
  return processor::boots_directly(plain) ? plain : image;
}

}  // namespace pvisor::launcher
