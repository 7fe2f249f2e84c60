#include "pvisor/sandbox/supervisor/system_call.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include <array>
#include <climits>
#include <cstring>

#include "pvisor/base/error.hpp"

namespace pvisor::sandbox {
namespace {

iovec remote(std::uint64_t address, std::size_t size) { return {std::bit_cast<void*>(address), size}; }

}  // namespace

std::optional<SystemCall> SystemCall::receive(int listener) {
  SystemCall call;
  call.listener_ = listener;
  if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call.notice_) < 0) return std::nullopt;
  return call;
}

Path SystemCall::proc(std::string_view name) const { return fmt::format("/proc/{}/{}", thread(), name); }

std::string SystemCall::descriptor_path() const {
  return fmt::format("/proc/{}/fd/{}", thread(), integer(0));
}

std::string SystemCall::status() const try { return read_file(proc("status")); } catch (const Error&) {
  return {};  // It has been killed.
}

bool SystemCall::is_current() const {
  return ioctl(listener_, SECCOMP_IOCTL_NOTIF_ID_VALID, &notice_.id) == 0;
}

bool SystemCall::read(std::uint64_t from, void* into, std::size_t size) const {
  const iovec ours{into, size};
  const iovec theirs = remote(from, size);
  return size == 0 || process_vm_readv(thread(), &ours, 1, &theirs, 1, 0) == static_cast<ssize_t>(size);
}

bool SystemCall::write(std::uint64_t to, const void* from, std::size_t size) const {
  return write(std::array{iovec{const_cast<void*>(from), size}}, std::array{remote(to, size)});
}

bool SystemCall::write(std::span<const iovec> ours, std::span<const iovec> theirs) const {
  ssize_t size = 0;
  for (const iovec& part : ours) size += static_cast<ssize_t>(part.iov_len);
  return is_current() &&
         process_vm_writev(thread(), ours.data(), ours.size(), theirs.data(), theirs.size(), 0) == size;
}

std::optional<std::string> SystemCall::read_string(std::size_t index) const {
  std::string text;
  // In pieces that cross no page's end, since the next page may not be mapped.
  std::array<char, 512> piece;
  for (std::uint64_t at = argument(index); text.size() < PATH_MAX;) {
    const std::size_t size = piece.size() - at % piece.size();
    if (!read(at, piece.data(), size)) break;
    const std::size_t length = strnlen(piece.data(), size);
    text.append(piece.data(), length);
    if (length < size) return text;
    at += size;
  }
  return std::nullopt;
}

std::string SystemCall::path_from_here(const std::string& path, int folder) const {
  if (path.starts_with('/')) return fmt::format("/proc/{}/root{}", thread(), path);
  return fmt::format("/proc/{}/{}{}{}", thread(), folder == AT_FDCWD ? "cwd" : "fd/" + std::to_string(folder),
                     path.empty() ? "" : "/", path);
}

Fd SystemCall::find(const std::string& path, int folder, int flags) const {
  if (constexpr std::string_view own = "/proc/self/"; path.starts_with(own))
    return Fd(open(proc(path.substr(own.size())).c_str(), O_PATH | O_CLOEXEC | flags));
  const bool absolute = path.starts_with('/');
  Fd start(open(path_from_here(absolute ? "/" : "", folder).c_str(), O_PATH | O_CLOEXEC));
  if (!start && errno == ENOENT) errno = EBADF;
  if (!start || path.empty()) return start;
  return locate(path, absolute ? RESOLVE_IN_ROOT : 0U, start.get(), flags);
}

Result SystemCall::read_address(SocketAddress& address) const {
  address.size = static_cast<socklen_t>(integer(2));
  if (address.size > sizeof address.storage) return -EINVAL;
  return read(argument(1), &address.storage, address.size) && is_current() ? 0 : -EFAULT;
}

std::optional<Endpoint> SystemCall::send_destination() const {
  msghdr message{.msg_name = std::bit_cast<void*>(argument(4)),
                 .msg_namelen = static_cast<socklen_t>(integer(5))};
  if (number() != SYS_sendto && !read(argument(1), &message, sizeof message)) return std::nullopt;
  SocketAddress address;
  const bool is_read =
      message.msg_name != nullptr && read(std::bit_cast<std::uint64_t>(message.msg_name), address.get(),
                                          std::min(message.msg_namelen, address.size));
  return is_read ? endpoint_of(address.get()) : std::nullopt;
}

Result SystemCall::write_address(const SocketAddress& address, std::uint64_t buffer,
                                 std::uint64_t length) const {
  socklen_t room = 0;
  if (!read(length, &room, sizeof room)) return -EFAULT;
  SocketAddress given = address;
  const std::size_t size = std::min(room, given.size);
  const bool done = write(std::array{iovec{given.get(), size}, iovec{&given.size, sizeof given.size}},
                          std::array{remote(buffer, size), remote(length, sizeof given.size)});
  return done ? 0 : -EFAULT;
}

/// SECCOMP_ADDFD_FLAG_SEND would save a step, but if we were stopped during it the call would return 0.
Result SystemCall::give(const Fd& descriptor, bool close_on_exec) const {
  seccomp_notif_addfd addition{.id = id(),
                               .srcfd = static_cast<std::uint32_t>(descriptor.get()),
                               .newfd_flags = close_on_exec ? O_CLOEXEC : 0U};
  return result_of(ioctl(listener_, SECCOMP_IOCTL_NOTIF_ADDFD, &addition));
}

void SystemCall::respond(seccomp_notif_resp response) const {
  ioctl(listener_, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

}  // namespace pvisor::sandbox
