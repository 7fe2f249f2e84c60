#include "pvisor/sandbox/file_calls/attributes.hpp"

#include <linux/limits.h>
#include <seccomp.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <utime.h>

namespace pvisor::sandbox {
namespace {

using Form = AttributeCall::Form;

Result set_mode(const SystemCall& call, const Fd& file, std::size_t first) {
  return result_of(chmod(path_of(file).c_str(), static_cast<mode_t>(call.integer(first))));
}

Result set_owner(const SystemCall& call, const Fd& file, std::size_t first) {
  return result_of(chown(path_of(file).c_str(), static_cast<uid_t>(call.integer(first)),
                         static_cast<gid_t>(call.integer(first + 1))));
}

Result set_length(const SystemCall& call, const Fd& file, std::size_t first) {
  return result_of(truncate(path_of(file).c_str(), static_cast<off_t>(call.argument(first))));
}

int utimens(const char* path, const timespec* times) { return utimensat(AT_FDCWD, path, times, 0); }

template <typename Time, std::size_t count, auto set>
Result set_times(const SystemCall& call, const Fd& file, std::size_t first) {
  std::array<Time, count> times{};
  const bool is_now = call.argument(first) == 0;
  if (!is_now && !call.read(call.argument(first), times.data(), sizeof times)) return -EFAULT;
  return result_of(set(path_of(file).c_str(), is_now ? nullptr : times.data()));
}

template <bool removes>
Result change_extended(const SystemCall& call, const Fd& file, std::size_t first) {
  const auto name = call.read_string(first);
  if (!name) return -EFAULT;
  if (name->starts_with("trusted.")) return -EPERM;  // We may have the capability, and the workload has not.
  if (removes) return result_of(removexattr(path_of(file).c_str(), name->c_str()));
  if (call.argument(first + 2) > XATTR_SIZE_MAX) return -E2BIG;
  std::string value(call.argument(first + 2), '\0');
  if (!call.read(call.argument(first + 1), value.data(), value.size())) return -EFAULT;
  return result_of(
      setxattr(path_of(file).c_str(), name->c_str(), value.data(), value.size(), call.integer(first + 3)));
}

/// Without a descriptor, errno says why.
Fd file_named_by(const SystemCall& call, Form form) {
  const bool has_folder = form == Form::at || form == Form::at_with_flags;
  if (form == Form::descriptor || (has_folder && call.argument(1) == 0))
    return call.find("", call.integer(0));
  int flags = form == Form::link ? AT_SYMLINK_NOFOLLOW : 0;
  if (form == Form::at_with_flags) flags = call.integer(call.number() == SCMP_SYS(fchownat) ? 4 : 3);
  const auto path = call.read_string(has_folder ? 1 : 0);
  errno = path ? ENOENT : EFAULT;
  if (!path || (path->empty() && (flags & AT_EMPTY_PATH) == 0)) return {};
  return call.find(*path, has_folder ? call.integer(0) : AT_FDCWD,
                   (flags & AT_SYMLINK_NOFOLLOW) != 0 ? O_NOFOLLOW : 0);
}

bool may_change(const Fd& file, const control::FilePlan& plan) {
  struct stat status {};
  if (fstat(file.get(), &status) == 0 && status.st_nlink == 0) return true;
  const Path path = std::filesystem::read_symlink(path_of(file));
  return !path.is_absolute() || is_within(path, "/dev/pts") ||
         plan.access_at(path) == control::FileAccess::in_place;
}

}  // namespace

std::span<const AttributeCall> attribute_calls() {
  static constexpr auto calls = std::to_array<AttributeCall>({
      {SCMP_SYS(chmod), Form::path, set_mode},
      {SCMP_SYS(fchmod), Form::descriptor, set_mode},
      {SCMP_SYS(fchmodat), Form::at, set_mode},
      {SCMP_SYS(chown), Form::path, set_owner},
      {SCMP_SYS(lchown), Form::link, set_owner},
      {SCMP_SYS(fchown), Form::descriptor, set_owner},
      {SCMP_SYS(fchownat), Form::at_with_flags, set_owner},
      {SCMP_SYS(truncate), Form::path, set_length},
      {SCMP_SYS(utime), Form::path, set_times<utimbuf, 1, utime>},
      {SCMP_SYS(utimes), Form::path, set_times<timeval, 2, utimes>},
      {SCMP_SYS(futimesat), Form::at, set_times<timeval, 2, utimes>},
      {SCMP_SYS(utimensat), Form::at_with_flags, set_times<timespec, 2, utimens>},
      {SCMP_SYS(setxattr), Form::path, change_extended<false>},
      {SCMP_SYS(lsetxattr), Form::link, change_extended<false>},
      {SCMP_SYS(fsetxattr), Form::descriptor, change_extended<false>},
      {SCMP_SYS(removexattr), Form::path, change_extended<true>},
      {SCMP_SYS(lremovexattr), Form::link, change_extended<true>},
      {SCMP_SYS(fremovexattr), Form::descriptor, change_extended<true>},
  });
  return calls;
}

bool change_attribute(const SystemCall& call, const control::FilePlan& plan) {
  const auto known = std::ranges::find(attribute_calls(), call.number(), &AttributeCall::number);
  if (known == attribute_calls().end()) return false;
  const Fd file = file_named_by(call, known->form);
  if (!file) {
    call.finish(-errno);
  } else if (!may_change(file, plan)) {
    call.finish(-EACCES);
  } else if (call.is_current()) {
    call.finish(
        known->make(call, file, known->form == Form::at || known->form == Form::at_with_flags ? 2 : 1));
  }
  return true;
}

}  // namespace pvisor::sandbox
