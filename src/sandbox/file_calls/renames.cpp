#include "pvisor/sandbox/file_calls/renames.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "pvisor/base/error.hpp"
#include "pvisor/tree/tree.hpp"

namespace pvisor::sandbox {
namespace {

constexpr const char* spare_name = ".pvisor-renaming";

/// Moves `name` from one folder to another, entry by entry where overlayfs won't move it whole. On failure it
/// leaves all as it was.
bool move_up(int from, const std::string& name, int to, const std::string& new_name, unsigned depth) {
  if (renameat2(from, name.c_str(), to, new_name.c_str(), RENAME_NOREPLACE) == 0) return true;
  struct stat status {};
  if (errno != EXDEV || depth == tree::deepest ||
      fstatat(from, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0 ||
      mkdirat(to, new_name.c_str(), 0700) < 0)
    return false;
  const Fd source = tree::open_folder(name, from);
  const Fd target = tree::open_folder(new_name, to);
  const bool moved = std::ranges::all_of(tree::list(source), [&](const tree::Entry& entry) {
    return move_up(source.get(), entry.name, target.get(), entry.name, depth + 1);
  });
  if (!moved || unlinkat(from, name.c_str(), AT_REMOVEDIR) < 0) {
    for (const tree::Entry& entry : tree::list(target))
      renameat(target.get(), entry.name.c_str(), source.get(), entry.name.c_str());
    unlinkat(to, new_name.c_str(), AT_REMOVEDIR);
    return false;
  }
  std::ignore = fchown(target.get(), status.st_uid, status.st_gid);
  fchmod(target.get(), status.st_mode & 07777);
  futimens(target.get(), std::array{status.st_atim, status.st_mtim}.data());
  return true;
}

std::pair<Fd, std::string> folder_and_name(const SystemCall& call, int start, const std::string& text) {
  const Path path = text.substr(0, text.find_last_not_of('/') + 1);
  return {call.find(path.parent_path(), start), path.filename()};
}

void copy_up_if_folder(const SystemCall& call, int start, const std::string& path) {
  // Most renames are of files, and this tells so in one step.
  if (const tree::Stamp stamp = tree::stamp_of(call.path_from_here(path, start)); stamp && !stamp.is_folder())
    return;
  const auto [folder, name] = folder_and_name(call, start, path);
  struct statfs filesystem {};
  if (fstatfs(folder.get(), &filesystem) < 0 || filesystem.f_type != OVERLAYFS_SUPER_MAGIC ||
      !tree::stamp_of(folder.get(), name).is_folder())
    return;
  if (move_up(folder.get(), name, folder.get(), spare_name, 0))
    renameat(folder.get(), spare_name, folder.get(), name.c_str());
}

}  // namespace

bool Renames::take(const SystemCall& call) {
  const int number = call.number();
  const bool is_rename = contains(rename_calls, number);
  if (!is_rename && number != SCMP_SYS(unlink) && number != SCMP_SYS(unlinkat)) return false;
  const bool has_folders = number != SCMP_SYS(rename) && number != SCMP_SYS(unlink);
  const bool exchanges = number == SCMP_SYS(renameat2) && (call.integer(4) & RENAME_EXCHANGE) != 0;
  for (std::size_t i = 0; i < (is_rename ? 2 : 1); ++i) {
    if (i == 1 && !exchanges && covered_.empty()) break;
    const Operand operand{has_folders ? call.integer(2 * i) : AT_FDCWD,
                          call.read_string(has_folders ? 2 * i + 1 : i).value_or("")};
    if (const auto covered = covered_file_at(call, operand)) {
      if (!waiting_.contains(*covered)) ask_to_uncover_(*covered);
      waiting_.emplace(*covered, call);
      return true;
    }
    if (is_rename && (i == 0 || exchanges)) copy_up_if_folder(call, operand.folder, operand.path);
  }
  call.leave_to_kernel();
  return true;
}

std::optional<Path> Renames::covered_file_at(const SystemCall& call, const Operand& operand) const {
  for (const Path& path : covered_) {
    if (tree::name_in(path) != tree::name_in(operand.path)) continue;
    const Fd folder = folder_and_name(call, operand.folder, operand.path).first;
    if (std::error_code gone; std::filesystem::equivalent(path_of(folder), path.parent_path(), gone))
      return path;
  }
  return std::nullopt;
}

void Renames::on_uncovered(const Path& path) {
  covered_.erase(path);
  while (const auto waiter = waiting_.extract(path)) take(waiter.mapped());
}

}  // namespace pvisor::sandbox
