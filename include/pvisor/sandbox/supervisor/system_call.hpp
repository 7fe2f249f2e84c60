#pragma once

#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <optional>
#include <span>

#include "pvisor/base/address.hpp"
#include "pvisor/base/text.hpp"
#include "pvisor/os/files.hpp"

namespace pvisor::sandbox {

/// What a system call returns: a value, or an errno negated.
using Result = long;
inline Result result_of(long returned) { return returned < 0 ? -errno : returned; }

/// A system call that waits for our answer.
class SystemCall {
 public:
  /// Nothing if the caller has gone.
  static std::optional<SystemCall> receive(int listener);

  std::uint64_t id() const { return notice_.id; }
  int number() const { return notice_.data.nr; }
  bool is_send() const {
    return number() == SYS_sendto || number() == SYS_sendmsg || number() == SYS_sendmmsg;
  }
  pid_t thread() const { return static_cast<pid_t>(notice_.pid); }
  std::uint64_t argument(std::size_t index) const { return notice_.data.args[index]; }
  int integer(std::size_t index) const { return static_cast<int>(argument(index)); }
  /// Below /proc/THREAD.
  Path proc(std::string_view name) const;
  /// What the first argument refers to.
  std::string descriptor_path() const;
  std::string status() const;

  /// Whether the thread is still in this call, and so whether what was read by its id was really its own.
  bool is_current() const;
  bool read(std::uint64_t from, void* into, std::size_t size) const;
  bool write(std::uint64_t to, const void* from, std::size_t size) const;
  /// The string that an argument points to. Nothing if it can't be read, or is longer than a path.
  std::optional<std::string> read_string(std::size_t index) const;
  /// The same file for us, unless an absolute link is on the way.
  std::string path_from_here(const std::string& path, int folder) const;
  /// Opens a path as the caller sees it from its descriptor `folder`, with O_PATH. "" is `folder` itself.
  Fd find(const std::string& path, int folder = AT_FDCWD, int flags = 0) const;
  /// The address in the second and third arguments.
  Result read_address(SocketAddress& address) const;
  /// Where a send is aimed, or the first message of several. The workload can still change it.
  std::optional<Endpoint> send_destination() const;
  /// As getsockname does, to a buffer and a length.
  Result write_address(const SocketAddress& address, std::uint64_t buffer, std::uint64_t length) const;

  /// Puts a descriptor in the caller's table, and returns its number there.
  Result give(const Fd& descriptor, bool close_on_exec) const;
  void finish(Result result) const {
    respond({.id = id(), .val = std::max(result, 0L), .error = static_cast<int>(std::min(result, 0L))});
  }
  void leave_to_kernel() const { respond({.id = id(), .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE}); }

 private:
  bool write(std::span<const iovec> ours, std::span<const iovec> theirs) const;
  void respond(seccomp_notif_resp response) const;

  int listener_ = -1;
  seccomp_notif notice_{};
};

}  // namespace pvisor::sandbox
