#include "pvisor/event/listener.hpp"

#include <cerrno>

#include "pvisor/os/sockets.hpp"

namespace pvisor {

Listener::Listener(Reactor& reactor, Fd socket, std::function<void(Fd)> on_connection)
    : socket_(reactor, std::move(socket)), pause_(reactor), on_connection_(std::move(on_connection)) {
  set_nonblocking(socket_.fd());
  socket_.when_readable([this] { accept_waiting(); });
}

void Listener::accept_waiting() {
  for (int accepted = 0; accepted < SOMAXCONN; ++accepted) {
    if (Fd connection = accept_from(socket_.fd())) {
      on_connection_(std::move(connection));
    } else if (errno == EAGAIN) {
      break;
    } else if (errno != ECONNABORTED) {
      return pause_.start(std::chrono::milliseconds(100), [this] { accept_waiting(); });
    }
  }
  socket_.when_readable([this] { accept_waiting(); });
}

}  // namespace pvisor
