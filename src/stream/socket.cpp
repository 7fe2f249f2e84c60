#include "pvisor/stream/socket.hpp"

#include <sys/uio.h>

#include <climits>

#include "pvisor/os/sockets.hpp"

namespace pvisor {

Transfer Socket::send(Pieces pieces, std::size_t most) {
  std::array<iovec, IOV_MAX> parts;
  msghdr message{.msg_iov = parts.data()};
  for (const Bytes piece : pieces.first(std::min(pieces.size(), parts.size()))) {
    const std::size_t size = std::min(piece.size(), most);
    parts[message.msg_iovlen++] = {const_cast<std::uint8_t*>(piece.data()), size};
    most -= size;
  }
  return Transfer::of(sendmsg(fd(), &message, MSG_DONTWAIT | MSG_NOSIGNAL));
}

Transfer Socket::receive(MutableBytes into) {
  const Transfer received = Transfer::of(recv(fd(), into.data(), into.size(), MSG_DONTWAIT));
  if (received.would_block()) watch_.note_drained();
  return received;
}

void Socket::close(bool reset) {
  if (reset && is_open()) reset_on_close(fd());
  watch_ = {};
}

}  // namespace pvisor
