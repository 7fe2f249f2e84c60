#include "pending_connects.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "pvisor/base/error.hpp"
#include "pvisor/os/sockets.hpp"

namespace pvisor::sandbox {
namespace {

Fd bind_shared(const Endpoint& local) {
  Fd socket = make_loopback_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);
  const SocketAddress address(local);
  if (!socket || !set_option(socket.get(), SOL_SOCKET, SO_REUSEPORT, 1) ||
      bind(socket.get(), address.get(), address.size) < 0)
    return {};
  return socket;
}

}  // namespace

Fd make_loopback_socket(int family, int type) {
  Fd made(socket(family, type | SOCK_CLOEXEC, 0));
  if (made && setsockopt(made.get(), SOL_SOCKET, SO_BINDTODEVICE, "lo", 3) < 0) return {};
  return made;
}

PendingConnects::PendingConnects()
    : listener_(make_loopback_socket(AF_INET, SOCK_STREAM)),
      filler_(make_loopback_socket(AF_INET, SOCK_STREAM)) {
  // The port is shared only once we have it, or we might be given one that another run's broker has.
  const SocketAddress any({IpAddress(0)});
  check(listener_ ? bind(listener_.get(), any.get(), any.size) : -1, "bind a socket on loopback");
  set_option(listener_.get(), SOL_SOCKET, SO_REUSEPORT, 1);
  check(listen(listener_.get(), 0), "listen on loopback");
  port_ = local_endpoint(listener_.get()).value().port;
  const SocketAddress address(place(0));
  check(connect(filler_.get(), address.get(), address.size), "connect on loopback");
}

Result PendingConnects::park(int socket, int family, std::uint32_t ticket) const {
  if (family == AF_INET6) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  set_option(socket, IPPROTO_TCP, TCP_FASTOPEN_CONNECT, 0);
  return connect_now(socket, SocketAddress(place(ticket), family));
}

Fd PendingConnects::join(int socket, std::uint32_t ticket) const {
  const auto local = local_endpoint(socket);
  if (!local || (get_option(socket, IPPROTO_TCP, TCP_INFO) & 0xff) != TCP_SYN_SENT) return {};
  Fd mate = bind_shared(place(ticket));
  if (!mate) return {};
  const Result result = connect_now(mate.get(), SocketAddress(*local));
  return result == 0 || result == -EINPROGRESS ? std::move(mate) : Fd();
}

}  // namespace pvisor::sandbox
