#include "pvisor/os/sockets.hpp"

#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace pvisor {
namespace {

/// Makes a Unix socket and applies `call`, which is bind or connect, to `path`.
Fd open_path(const Path& path, int type, int (*call)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  Fd folder;
  Path reachable = path;
  if (path.native().size() >= sizeof address.sun_path) {
    folder.reset(open(path.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!folder) return {};
    reachable = path_of(folder) / path.filename();
  }
  if (reachable.native().size() >= sizeof address.sun_path) {
    errno = ENAMETOOLONG;
    return {};
  }
  reachable.native().copy(address.sun_path, sizeof address.sun_path);
  Fd socket(::socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + reachable.native().size());
  if (!socket || call(socket.get(), reinterpret_cast<sockaddr*>(&address), size) < 0) return {};
  return socket;
}

}  // namespace

bool set_option(int socket, int level, int name, int value) {
  return setsockopt(socket, level, name, &value, sizeof value) == 0;
}

int get_option(int socket, int level, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  return getsockopt(socket, level, name, &value, &size) == 0 ? value : -1;
}

std::size_t bytes_in(int socket, SocketQueue queue) {
  constexpr std::array<unsigned long, 3> requests{SIOCINQ, SIOCOUTQNSD, SIOCOUTQ};
  int size = 0;
  return ioctl(socket, requests.at(static_cast<std::size_t>(queue)), &size) == 0
             ? static_cast<std::size_t>(size)
             : 0;
}

void reset_on_close(int socket) {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  setsockopt(socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

Fd listen_on(const Endpoint& local, int type) {
  const SocketAddress address(local);
  Fd socket(::socket(address.family(), type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket) return {};
  if (type == SOCK_STREAM) set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (address.family() == AF_INET6) set_option(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(socket.get(), address.get(), address.size) < 0) return {};
  if (type == SOCK_STREAM && listen(socket.get(), SOMAXCONN) < 0) return {};
  return socket;
}

Fd accept_from(int listener) { return Fd(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)); }

std::optional<Endpoint> local_endpoint(int socket) {
  SocketAddress address;
  if (getsockname(socket, address.get(), &address.size) < 0) return std::nullopt;
  return endpoint_of(address.get());
}

Fd listen_on_path(const Path& path) {
  Fd socket = open_path(path, SOCK_STREAM, bind);
  if (!socket || listen(socket.get(), SOMAXCONN) < 0) return {};
  return socket;
}

Fd connect_to_path(const Path& path, int type) { return open_path(path, type, connect); }

bool peer_is_same_user(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

}  // namespace pvisor
