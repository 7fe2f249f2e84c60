#include "pvisor/tree/tree.hpp"

#include <linux/openat2.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "pvisor/base/error.hpp"
#include "pvisor/base/text.hpp"

namespace pvisor::tree {
namespace {

/// One name for all, so that the next attempt clears away what an interrupted one left.
const std::string draft_name = ".pvisor-draft";

Fd open_to_read(int folder, const std::string& name) {
  const OwnerAccess access(folder, name);
  return Fd(
      check(openat(folder, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC), "open {}", name));
}

template <typename Make>
void replace_with(int folder, const std::string& name, Make make) try {
  unlinkat(folder, draft_name.c_str(), 0);
  make(draft_name.c_str());
  check(renameat(folder, draft_name.c_str(), folder, name.c_str()), "replace {}", name);
} catch (const Error&) {
  unlinkat(folder, draft_name.c_str(), 0);
  throw;
}

Fd create(int folder, const char* draft, std::uint32_t mode, const std::string& name) {
  Fd file(check(openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), "create {}", name));
  check(fchmod(file.get(), mode & 0777), "set the mode of {}", name);
  return file;
}

/// What lies too deep is moved up into `top`, for its next pass.
void remove_below(const Fd& top, int folder, const std::string& name, unsigned depth) {
  if (unlinkat(folder, name.c_str(), 0) == 0 || errno == ENOENT) return;
  if (unlinkat(folder, name.c_str(), AT_REMOVEDIR) == 0) return;
  if (errno != ENOTEMPTY && errno != EEXIST) check(-1, "remove {}", name);
  const OwnerAccess access(folder, name);
  if (depth == deepest) {
    const std::string spare = fmt::format("deep-{}", stamp_of(folder, name).inode);
    check(renameat(folder, name.c_str(), top.get(), spare.c_str()), "remove {}", name);
    return;
  }
  const Fd inner = open_folder(name, folder);
  check(inner.get(), "open {}", name);
  for (auto entries = list(inner); !entries.empty(); entries = top ? std::vector<Entry>() : list(inner)) {
    for (const Entry& entry : entries) remove_below(top ? top : inner, inner.get(), entry.name, depth + 1);
  }
  check(unlinkat(folder, name.c_str(), AT_REMOVEDIR), "remove {}", name);
}

}  // namespace

Stamp stamp_of(const struct stat& status) {
  const auto nanoseconds = [](timespec time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; };
  return {status.st_mode, status.st_ino, status.st_size, nanoseconds(status.st_mtim),
          nanoseconds(status.st_ctim)};
}

Stamp stamp_of(int folder, const std::string& name) {
  struct stat status {};
  return folder != -1 && fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) == 0
             ? stamp_of(status)
             : Stamp();
}

std::int64_t await_stamps_after(std::int64_t unix_ms) {
  constexpr int most_tries = 200;  // The clock may have been set back.
  // From Linux 6.13, a file whose stamp has been read gets an exact one next, and no later stamp is behind
  // that.
  const Fd file(memfd_create("stamp", MFD_CLOEXEC));
  for (int tries = 0; tries < most_tries; usleep(tries++ == 0 ? 0 : 100)) {
    struct stat now {};
    if (fchmod(file.get(), 0600) < 0 || fstat(file.get(), &now) < 0) break;
    if (const std::int64_t tick = stamp_of(now).changed_ns / 1'000'000; tick > unix_ms) return tick;
  }
  return unix_ms;
}

std::int64_t now_ns() {
  struct stat now {};
  clock_gettime(CLOCK_REALTIME, &now.st_ctim);
  return stamp_of(now).changed_ns;
}

std::vector<Entry> list(const Fd& folder) {
  std::vector<Entry> entries;
  alignas(dirent64) std::array<char, 32768> buffer;
  lseek(folder.get(), 0, SEEK_SET);
  for (ssize_t size = 0; (size = getdents64(folder.get(), buffer.data(), buffer.size())) > 0;) {
    for (ssize_t at = 0; at < size;) {
      const auto& entry = *reinterpret_cast<const dirent64*>(buffer.data() + at);
      at += entry.d_reclen;
      if (const std::string_view name = entry.d_name; name == "." || name == "..") continue;
      entries.push_back({entry.d_name, entry.d_type != DT_UNKNOWN
                                           ? entry.d_type
                                           : static_cast<unsigned char>(
                                                 IFTODT(stamp_of(folder.get(), entry.d_name).mode))});
    }
  }
  std::ranges::sort(entries, {}, &Entry::name);
  return entries;
}

Fd open_folder(const std::string& path, int start) {
  const auto attempt = [&] {
    const open_how how{.flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    return Fd(static_cast<int>(syscall(SYS_openat2, start, path.c_str(), &how, sizeof how)));
  };
  if (Fd folder = attempt(); folder || errno != EACCES) return folder;
  if (contains(path, '/') && path != "/") {
    const Fd parent = open_folder(parent_of(path), start);
    const OwnerAccess access(parent.get(), "", 0500);
    return parent ? open_folder(name_in(path), parent.get()) : Fd();
  }
  const OwnerAccess access(start, path, 0500);
  return attempt();
}

Fd make_folders(const std::string& path, unsigned mode) {
  if (Fd folder = open_folder(path)) return folder;
  if (errno == ENOENT) mkdirat(make_folders(parent_of(path), mode).get(), name_in(path).c_str(), mode);
  const int why = errno;
  Fd folder = open_folder(path);
  if (!folder) fail("cannot create {}: {}", path, error_text(why));
  return folder;
}

OwnerAccess::OwnerAccess(int folder, const std::string& name, unsigned wanted) {
  const auto lacks = [wanted](const Stamp& stamp) {
    return ~stamp.mode & (stamp.is_folder() ? wanted : 0400U);
  };
  if (const Stamp stamp = stamp_of(folder, name); !stamp || lacks(stamp) == 0) return;
  changed_ = name.empty() ? duplicate(folder) : locate(name, RESOLVE_NO_SYMLINKS, folder);
  const Stamp stamp = stamp_of(changed_.get(), "");
  mode_ = stamp.mode & 07777;
  if (!stamp || chmod(path_of(changed_).c_str(), mode_ | lacks(stamp)) < 0) changed_.reset();
}

OwnerAccess::~OwnerAccess() {
  const int error = errno;
  if (changed_) chmod(path_of(changed_).c_str(), mode_);
  errno = error;
}

std::string content_of(int folder, const std::string& name, std::size_t limit) {
  std::array<char, PATH_MAX> target;
  const ssize_t size = readlinkat(folder, name.c_str(), target.data(), target.size());
  if (size >= 0) return {target.data(), static_cast<std::size_t>(size)};
  return read_all(open_to_read(folder, name).get(), name, limit);
}

bool have_same_content(int folder, const std::string& name, int other_folder, const std::string& other_name) {
  const Stamp stamp = stamp_of(folder, name);
  if (stamp.size != stamp_of(other_folder, other_name).size) return false;
  if (S_ISLNK(stamp.mode)) return content_of(folder, name) == content_of(other_folder, other_name);
  if (!S_ISREG(stamp.mode)) return true;
  const Fd one = open_to_read(folder, name);
  const Fd other = open_to_read(other_folder, other_name);
  std::array<char, 65536> ours;
  std::array<char, 65536> theirs;
  while (const ssize_t size = check(read(one.get(), ours.data(), ours.size()), "read {}", name)) {
    if (read(other.get(), theirs.data(), static_cast<std::size_t>(size)) != size ||
        !std::equal(ours.begin(), ours.begin() + size, theirs.begin()))
      return false;
  }
  return true;
}

void put(int folder, const std::string& name, std::uint32_t mode, const std::string& content) {
  replace_with(folder, name, [&](const char* draft) {
    if (S_ISLNK(mode)) return check(symlinkat(content.c_str(), folder, draft), "create {}", name);
    return check(write_all(create(folder, draft, mode, name).get(), content) ? 0 : -1, "write {}", name);
  });
}

void copy(int from, const std::string& name, int to, const std::string& new_name) {
  struct stat status {};
  check(fstatat(from, name.c_str(), &status, AT_SYMLINK_NOFOLLOW), "examine {}", name);
  replace_with(to, new_name, [&](const char* draft) {
    if (S_ISLNK(status.st_mode)) {
      check(symlinkat(content_of(from, name).c_str(), to, draft), "create {}", new_name);
    } else if (S_ISREG(status.st_mode)) {
      const Fd source = open_to_read(from, name);
      const Fd file = create(to, draft, status.st_mode, new_name);
      while (check(sendfile(file.get(), source.get(), nullptr, 1U << 30), "write {}", new_name) > 0) continue;
    } else {
      check(mkfifoat(to, draft, status.st_mode & 0777), "create {}", new_name);
    }
    if (geteuid() == 0) std::ignore = fchownat(to, draft, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW);
    utimensat(to, draft, std::array{status.st_atim, status.st_mtim}.data(), AT_SYMLINK_NOFOLLOW);
  });
}

void move(int from, const std::string& name, int to, const std::string& new_name) {
  if (renameat(from, name.c_str(), to, new_name.c_str()) == 0) return;
  if (errno != EXDEV) check(-1, "move {}", name);
  copy(from, name, to, new_name);
  remove(from, name);
}

void remove(int folder, const std::string& name) {
  if (folder != -1) remove_below({}, folder, name, 0);
}

std::uint64_t size_on_disk(const Fd& folder, unsigned depth) {
  std::uint64_t size = 0;
  for (const Entry& entry : list(folder)) {
    if (struct stat status{}; fstatat(folder.get(), entry.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0)
      size += static_cast<std::uint64_t>(status.st_blocks) * 512;
    if (entry.type == DT_DIR && depth < deepest)
      size += size_on_disk(open_folder(entry.name, folder.get()), depth + 1);
  }
  return size;
}

}  // namespace pvisor::tree
