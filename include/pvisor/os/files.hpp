#pragma once

#include <fcntl.h>
#include <linux/openat2.h>

#include <optional>
#include <string>
#include <string_view>

#include "pvisor/os/fd.hpp"
#include "pvisor/os/path.hpp"

namespace pvisor {

constexpr std::size_t largest_file = std::size_t{256} << 20;

/// Reads to the end. Throws, naming `path`, on an error or past `limit` bytes.
std::string read_all(int fd, const Path& path, std::size_t limit = largest_file);
std::string read_file(const Path& path, std::size_t limit = largest_file);
/// Empty if the file can't be opened.
std::string read_file_if_any(const Path& path);

/// For a path that a workload may have made: empty unless it leads to a plain file of at most `limit` bytes.
std::string read_small_file(const Path& path, std::size_t limit = std::size_t{1} << 20);
void write_file(const Path& path, std::string_view content, unsigned mode = 0600);
/// A reader sees the old content or the new, never a part, even when the disk fills.
void replace_file(const Path& path, std::string_view content);

/// Like `mkdir -p -m 700`.
void make_private_directories(const Path& path);

/// Whether it stands for a device or a descriptor, as /dev/stdout does, and not for a file in a folder.
inline bool is_special(const Path& path) {
  return is_within(path, "/proc") || (is_within(path, "/dev") && !is_within(path, "/dev/shm"));
}

/// An O_PATH descriptor, found from `start` under openat2's RESOLVE_ flags. Without one, errno says why.
Fd locate(const Path& path, std::uint64_t resolve, int start = AT_FDCWD, int flags = 0);

/// A path that reaches whatever `fd` refers to, for calls that take no descriptor.
Path path_of(const Fd& fd);

}  // namespace pvisor
