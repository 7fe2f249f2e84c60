#include "pvisor/stream/splice.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "pvisor/os/sockets.hpp"

namespace pvisor {

Splice::Splice(Reactor& reactor, Fd client, std::vector<Endpoint> servers, Callback leave)
    : reactor_(reactor),
      servers_(std::move(servers)),
      client_{Watch(reactor, std::move(client))},
      leave_(std::move(leave)) {
  connect_next();
}

void Splice::connect_next() {
  if (servers_.empty()) return end(true);
  const SocketAddress address(servers_.front());
  servers_.erase(servers_.begin());
  Fd socket(::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket || (connect(socket.get(), address.get(), address.size) < 0 && errno != EINPROGRESS))
    return connect_next();
  server_.socket = Watch(reactor_, std::move(socket));
  server_.socket.when_writable([this] {
    if (get_option(server_.socket.fd(), SOL_SOCKET, SO_ERROR) != 0) return connect_next();
    for (const Side* side : {&client_, &server_}) set_option(side->socket.fd(), IPPROTO_TCP, TCP_NODELAY, 1);
    pump(client_, server_);
    if (client_.socket) pump(server_, client_);
  });
}

void Splice::pump(Side& from, Side& to) {
  if (to.unsent.empty()) {
    std::array<std::uint8_t, 65536> chunk;
    const ssize_t size = recv(from.socket.fd(), chunk.data(), chunk.size(), 0);
    if (size < 0 && errno != EAGAIN) return end(true);
    if (size == 0) {
      from.read_out = true;
      shutdown(to.socket.fd(), SHUT_WR);
      if (to.read_out) end(false);
      return;
    }
    if (size > 0) to.unsent.append(Bytes(chunk).first(static_cast<std::size_t>(size)));
  }
  const ssize_t sent =
      to.unsent.empty() ? 0 : send(to.socket.fd(), to.unsent.front().data(), to.unsent.size(), MSG_NOSIGNAL);
  if (sent < 0 && errno != EAGAIN) {
    // What `to` sent before it closed may still be unread. The other direction ends the splice after that.
    from.read_out = true;
    if (to.read_out) end(false);
    return;
  }
  const auto size = static_cast<std::size_t>(std::max<ssize_t>(sent, 0));
  to.unsent.consume(size);
  bytes_moved_ += size;
  const auto again = [this, &from, &to] { pump(from, to); };
  if (!to.unsent.empty()) return to.socket.when_writable(again);
  to.unsent.clear();
  from.socket.when_readable(again);
}

void Splice::end(bool reset) {
  for (Side* side : {&client_, &server_}) {
    if (reset && side->socket) reset_on_close(side->socket.fd());
    side->socket = {};
  }
  leave_();
}

}  // namespace pvisor
