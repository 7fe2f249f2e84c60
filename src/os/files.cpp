#include "pvisor/os/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "pvisor/base/error.hpp"

namespace pvisor {

std::string read_all(int fd, const Path& path, std::size_t limit) {
  std::string content;
  std::array<char, 16384> chunk;
  while (const ssize_t size = check(read(fd, chunk.data(), chunk.size()), "read {}", path.native())) {
    content.append(chunk.data(), static_cast<std::size_t>(size));
    if (content.size() > limit) fail("{} is over the limit of {} MiB", path.native(), limit >> 20);
  }
  return content;
}

std::string read_file(const Path& path, std::size_t limit) {
  const Fd file(check(open(path.c_str(), O_RDONLY | O_CLOEXEC), "open {}", path.native()));
  return read_all(file.get(), path, limit);
}

std::string read_file_if_any(const Path& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file ? read_all(file.get(), path) : std::string();
}

std::string read_small_file(const Path& path, std::size_t limit) {
  const Fd found = locate(path, 0);
  struct stat status {};
  const bool fits = found && fstat(found.get(), &status) == 0 && S_ISREG(status.st_mode) &&
                    static_cast<std::size_t>(status.st_size) <= limit;
  return fits ? read_file_if_any(path_of(found)) : std::string();
}

void write_file(const Path& path, std::string_view content, unsigned mode) {
  const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC;
  Fd file(check(open(path.c_str(), flags, mode), "open {}", path.native()));
  // NFS reports a full disk only at the close.
  check(write_all(file.get(), content) ? close(file.release()) : -1, "write {}", path.native());
}

void replace_file(const Path& path, std::string_view content) {
  const Path draft = fmt::format("{}.{}.new", path.native(), getpid());
  try {
    write_file(draft, content);
    check(rename(draft.c_str(), path.c_str()), "replace {}", path.native());
  } catch (const Error&) {
    unlink(draft.c_str());
    throw;
  }
}

void make_private_directories(const Path& path) {
  Path so_far;
  for (const Path& part : path) {
    so_far /= part;
    if (access(so_far.c_str(), F_OK) == 0) continue;
    if (mkdir(so_far.c_str(), 0700) < 0 && errno != EEXIST) check(-1, "create {}", so_far.native());
  }
}

Fd locate(const Path& path, std::uint64_t resolve, int start, int flags) {
  const open_how how{.flags = static_cast<unsigned>(O_PATH | O_CLOEXEC | flags), .resolve = resolve};
  return Fd(static_cast<int>(syscall(SYS_openat2, start, path.c_str(), &how, sizeof how)));
}

Path path_of(const Fd& fd) { return fmt::format("/proc/self/fd/{}", fd.get()); }

}  // namespace pvisor
