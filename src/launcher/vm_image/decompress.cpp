#include "decompress.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "pvisor/base/error.hpp"
#include "pvisor/os/fd.hpp"
#include "pvisor/os/process.hpp"

namespace pvisor::launcher {

/// By programs, since three more libraries would slow the start of every run for what is done once.
std::string decompress(std::string_view packed) {
  // A kernel's size follows its stream, and the last option lets that pass.
  static const std::vector<std::pair<std::string_view, Strings>> formats{
      {"\x1f\x8b", {"gzip", "-dc"}},
      {"\xfd\x37zXZ", {"xz", "-dc", "--single-stream"}},
      {"\x28\xb5\x2f\xfd", {"zstd", "-dc", "--force"}}};
  const auto format =
      std::ranges::find_if(formats, [&](const auto& each) { return packed.starts_with(each.first); });
  if (format == formats.end()) return std::string(packed);
  const Strings& command = format->second;

  const Fd input(check(memfd_create("packed", MFD_CLOEXEC), "make room to unpack the kernel"));
  check(write_all(input.get(), packed) ? lseek(input.get(), 0, SEEK_SET) : -1,
        "make room to unpack the kernel");
  // Not the user's PATH, which may hold a folder that a workload can write.
  Output plain = output_of(command, {"PATH=/usr/bin:/bin"}, input.get());
  if (plain.exit_code == exit_code::not_found)
    throw failure("the VM's kernel is packed with {}", command[0])
        .with_remedy("install that program in /usr/bin");
  if (plain.exit_code != 0)
    throw failure("the kernel or one of its modules is damaged").with_remedy("install its package again");
  return std::move(plain.text);
}

}  // namespace pvisor::launcher
