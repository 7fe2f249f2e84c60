#include "pvisor/os/sockets.hpp"

#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "pvisor/os/netlink.hpp"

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

bool local_peer_is_closed(int socket) {
  SocketAddress address;
  const auto ours = local_endpoint(socket);
  const auto theirs =
      getpeername(socket, address.get(), &address.size) == 0 ? endpoint_of(address.get()) : std::nullopt;
  if (!ours || !theirs) return errno == ENOTCONN;  // It has been reset.

  constexpr std::uint32_t loopback_index = 1;
  inet_diag_req_v2 query{static_cast<std::uint8_t>(ours->address.is_v4() ? AF_INET : AF_INET6), IPPROTO_TCP};
  query.id = {.idiag_sport = htons(theirs->port),
              .idiag_dport = htons(ours->port),
              .idiag_if = loopback_index,
              .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
  std::memcpy(query.id.idiag_src, theirs->address.bytes().data(), theirs->address.bytes().size());
  std::memcpy(query.id.idiag_dst, ours->address.bytes().data(), ours->address.bytes().size());
  bool has_no_file = false;
  netlink_request(NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, 0, NetlinkMessage(query),
                  [&](Bytes reply) { has_no_file = from_bytes<inet_diag_msg>(reply).idiag_inode == 0; });
  return has_no_file;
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

Fd start_connecting(const Endpoint& remote, int type,
                    void (*set_options)(int socket, const Endpoint& remote)) {
  const SocketAddress address(remote);
  Fd socket(::socket(address.family(), type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (socket && set_options != nullptr) set_options(socket.get(), remote);
  if (!socket || (connect(socket.get(), address.get(), address.size) < 0 && errno != EINPROGRESS)) return {};
  return socket;
}

int connect_error(int socket) {
  // A server may accept, write and reset before we look. That is a connection, whose end a reader will find.
  // So the question is not whether the socket has an error, but whether our SYN was acknowledged.
  tcp_info info{};
  socklen_t size = sizeof info;
  if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) < 0 || info.tcpi_bytes_acked > 0) return 0;
  const int error = get_option(socket, SOL_SOCKET, SO_ERROR);
  return error > 0 ? error : ECONNABORTED;
}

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
