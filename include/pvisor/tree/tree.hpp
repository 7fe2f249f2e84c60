#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include <cstdint>
#include <string>
#include <vector>

#include "pvisor/os/files.hpp"

/// For folders that a workload has written. Nothing here follows a symbolic link, and a mode that shuts the
/// owner out is no obstacle. Paths are plain strings, since there may be millions.
namespace pvisor::tree {

/// Of folders in folders, for code that recurses.
constexpr unsigned deepest = 200;

/// Changes whenever its file does.
struct Stamp {
  std::uint32_t mode = 0;  ///< With the type. 0 if there is no file.
  std::uint64_t inode = 0;
  std::int64_t size = 0;
  std::int64_t modified_ns = 0;
  std::int64_t changed_ns = 0;

  explicit operator bool() const { return mode != 0; }
  std::uint32_t type() const { return mode & S_IFMT; }
  bool is_folder() const { return S_ISDIR(mode); }
  bool operator==(const Stamp&) const = default;
};
Stamp stamp_of(const struct stat& status);
Stamp stamp_of(int folder, const std::string& name);
inline Stamp stamp_of(const std::string& path) { return stamp_of(AT_FDCWD, path); }
/// On the clock of a Stamp.
std::int64_t now_ns();
/// Stamps move in ticks of a few milliseconds. Returns a time that parts what was changed up to `unix_ms`
/// from what will be changed from now on, and waits for the next tick if it must.
std::int64_t await_stamps_after(std::int64_t unix_ms);

struct Entry {
  std::string name;
  unsigned char type = DT_UNKNOWN;
};
/// Sorted by name. Nothing if `folder` is not open.
std::vector<Entry> list(const Fd& folder);

/// Without a descriptor, errno says why.
Fd open_folder(const std::string& path, int start = AT_FDCWD);
/// As `mkdir -p`, and opens it. Throws if it can't.
Fd make_folders(const std::string& path, unsigned mode = 0700);

inline std::string child_of(const std::string& folder, std::string_view name) {
  return std::string(folder == "/" ? "" : folder).append("/").append(name);
}
inline std::string parent_of(const std::string& path) {
  return path.substr(0, std::max<std::size_t>(path.rfind('/'), 1));
}
inline std::string name_in(const std::string& path) { return path.substr(path.rfind('/') + 1); }

/// Lets the owner read, write and search a folder or file, for as long as this lives.
class OwnerAccess {
 public:
  /// "" stands for `folder` itself. Of a file, only reading is ever wanted.
  OwnerAccess(int folder, const std::string& name, unsigned wanted = 0700);
  OwnerAccess(const OwnerAccess&) = delete;
  ~OwnerAccess();

 private:
  Fd changed_;
  unsigned mode_ = 0;
};

// These throw when they fail.

/// What a plain file holds, or where a link leads.
std::string content_of(int folder, const std::string& name, std::size_t limit = largest_file);
/// Whether two entries of one type hold the same.
bool have_same_content(int folder, const std::string& name, int other_folder, const std::string& other_name);
/// Puts a plain file or a link in place, at once.
void put(int folder, const std::string& name, std::uint32_t mode, const std::string& content);
/// Of a plain file, a link or a FIFO, with its mode and times. The copy appears at once.
void copy(int from, const std::string& name, int to, const std::string& new_name);
/// Likewise, also to another filesystem.
void move(int from, const std::string& name, int to, const std::string& new_name);
/// With all below it. It need not exist.
void remove(int folder, const std::string& name);
/// The bytes that all below `folder` takes on disk.
std::uint64_t size_on_disk(const Fd& folder, unsigned depth = 0);

}  // namespace pvisor::tree
