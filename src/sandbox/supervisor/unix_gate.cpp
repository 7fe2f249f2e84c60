#include "pvisor/sandbox/supervisor/unix_gate.hpp"

#include <fcntl.h>
#include <sys/un.h>
#include <unistd.h>

namespace pvisor::sandbox {
namespace {

SocketAddress address_through(const Fd& file) {
  SocketAddress address;
  auto& path_form = reinterpret_cast<sockaddr_un&>(address.storage);
  path_form.sun_family = AF_UNIX;
  path_of(file).native().copy(path_form.sun_path, sizeof path_form.sun_path);
  address.size = sizeof path_form;
  return address;
}

/// A datagram connect tells a dead socket file from a live one, and the listener sees nothing of it.
bool is_stale(const Fd& file) {
  const Fd probe(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return connect_now(probe.get(), address_through(file)) == -ECONNREFUSED;
}

}  // namespace

UnixGate::UnixGate(const SupervisorConfig& config, BlockedCalls& blocked_calls)
    : config_(config), blocked_calls_(blocked_calls) {
  clock_gettime(CLOCK_REALTIME_COARSE, &start_);
  for (const Path& path : config.allowed_sockets) {
    Fd file = open_allowed(path);
    if (struct stat status{}; fstat(file.get(), &status) == 0)
      allowed_[{status.st_dev, status.st_ino}] = std::move(file);
  }
}

/// An allowed path had its links resolved at the start. One that is there now may be the workload's.
Fd UnixGate::open_allowed(const Path& path) const {
  return path.is_absolute() ? locate(path, RESOLVE_NO_SYMLINKS | RESOLVE_IN_ROOT, config_.host_root) : Fd();
}

/// The workload's view may lack an allowed socket, or show it through an overlay, where nobody listens on it.
Fd UnixGate::find_socket(const SystemCall& call, const std::string& path) const {
  Fd file = call.find(path);
  const int error = errno;
  std::error_code unknown;
  const Path named = file ? std::filesystem::read_symlink(path_of(file), unknown) : Path(path);
  if (contains(config_.allowed_sockets, named) && (!file || is_stale(file))) return open_allowed(named);
  errno = error;
  return file;
}

bool UnixGate::is_untouched_since(const Fd& file, timespec time) {
  struct statx status {};
  const auto moment = [](const auto& stamp) { return std::pair<long, long>(stamp.tv_sec, stamp.tv_nsec); };
  return statx(file.get(), "", AT_EMPTY_PATH, STATX_BTIME | STATX_CTIME, &status) == 0 &&
         (status.stx_mask & STATX_BTIME) != 0 && moment(status.stx_btime) >= moment(time) &&
         moment(status.stx_ctime) == moment(status.stx_btime);
}

std::string UnixGate::name_in(const SocketAddress& address) {
  constexpr std::size_t start = offsetof(sockaddr_un, sun_path);
  if (address.size <= start || address.size > sizeof(sockaddr_un) || address.family() != AF_UNIX) return {};
  std::string name(reinterpret_cast<const char*>(address.get()) + start, address.size - start);
  if (name[0] != '\0') return (name[0] == '@' ? "./" : "") + name.substr(0, name.find('\0'));
  std::ranges::replace(name, '\0', '@');
  return name;
}

void UnixGate::note_inside(Fd file) {
  struct stat status {};
  if (inside_.size() >= prune_at_) {
    std::erase_if(inside_, [&](const auto& entry) {
      return fstat(entry.second.get(), &status) < 0 || status.st_nlink == 0;
    });
    prune_at_ = 2 * inside_.size() + 64;
  }
  if (fstat(file.get(), &status) == 0) inside_[{status.st_dev, status.st_ino}] = std::move(file);
}

/// The allowed server may have started since. But the workload can rename or link any of its user's sockets
/// to that path, so a file that is new there counts only if it was born there.
bool UnixGate::is_allowed(const Identity& identity) const {
  return allowed_.contains(identity) || std::ranges::any_of(config_.allowed_sockets, [&](const Path& path) {
           const Fd file = open_allowed(path);
           struct stat status {};
           return fstat(file.get(), &status) == 0 && Identity(status.st_dev, status.st_ino) == identity &&
                  is_untouched_since(file, start_);
         });
}

void UnixGate::connect(const SystemCall& call, SharedFd socket, const std::string& path,
                       Callback on_connected) {
  const auto file = std::make_shared<const Fd>(find_socket(call, path));
  struct stat status {};
  if (!*file || fstat(file->get(), &status) < 0) return call.finish(-errno);
  if (!S_ISSOCK(status.st_mode)) return call.finish(-ECONNREFUSED);
  if (const Identity identity(status.st_dev, status.st_ino); !inside_.contains(identity)) {
    if (is_stale(*file)) return call.finish(-ECONNREFUSED);
    const bool allowed = is_allowed(identity);
    std::error_code unknown;
    const Path real = std::filesystem::read_symlink(path_of(*file), unknown);
    config_.on_unix_socket(unknown ? path : real.native(), allowed);
    // Not ECONNREFUSED, which many programs answer by deleting the socket.
    if (!allowed) return call.finish(-EACCES);
  }
  const int descriptor = socket->get();
  blocked_calls_.perform(call, std::move(socket), BlockedCalls::Until::next_look,
                         [descriptor, file, on_connected = std::move(on_connected)] {
                           const Result result = connect_now(descriptor, address_through(*file));
                           if (result == 0) on_connected();
                           return result;
                         });
}

int UnixGate::safe_type(int type) {
  const int flags = type & (SOCK_NONBLOCK | SOCK_CLOEXEC);
  return type - flags == SOCK_DGRAM || type - flags == SOCK_RAW ? SOCK_SEQPACKET | flags : type;
}

void UnixGate::make_pair(const SystemCall& call) {
  if (call.integer(0) != AF_UNIX) return call.finish(-EOPNOTSUPP);
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, safe_type(call.integer(1)) | SOCK_CLOEXEC, call.integer(2), ends.data()) < 0)
    return call.finish(-errno);
  for (int& end : ends) end = static_cast<int>(call.give(Fd(end), (call.integer(1) & SOCK_CLOEXEC) != 0));
  if (const int error = std::min(ends[0], ends[1]); error < 0) return call.finish(error);
  call.finish(call.write(call.argument(3), ends.data(), sizeof ends) ? 0 : -EFAULT);
}

}  // namespace pvisor::sandbox
