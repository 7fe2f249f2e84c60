#include "pvisor/stream/socket_stream.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <cstring>

#include "pvisor/base/error.hpp"
#include "pvisor/os/sockets.hpp"

namespace pvisor {

SocketStream::SocketStream(Reactor& reactor, Budget& budget, std::unique_ptr<Socket> socket)
    : budget_(budget), charge_(budget), socket_(std::move(socket)), next_check_(reactor) {
  socket_->on_cut = [this] {
    note_error(ECONNABORTED);
    close(true);
    notify();
  };
}

SocketStream::SocketStream(Reactor& reactor, Budget& budget, Fd socket)
    : SocketStream(reactor, budget, std::make_unique<Socket>(Watch(reactor, std::move(socket)))) {
  set_option(socket_->fd(), IPPROTO_TCP, TCP_NODELAY, 1);
}

Received SocketStream::read(std::size_t wanted) {
  if (!held_ && end_ == Input::open) fill(wanted);
  if (!held_) return {};
  const bool is_whole = unread_.data() == held_->space().data();
  return {{&unread_, 1}, unread_.size(), is_whole ? &*held_ : nullptr, end_ == Input::finished};
}

void SocketStream::fill(std::size_t wanted) {
  if (!std::exchange(readable_, false)) return await_input();
  Block block = budget_.block(std::min(wanted, in_bulk_ ? Block::bulk_size : Block::usual_size));
  Transfer transfer = socket_->receive(block.space());
  std::size_t size = transfer.size;
  // A second read finds the end of the stream, which the same segment can then carry, or makes the next wait
  // free of a system call.
  if (size > 0 && size < block.capacity() && socket_->may_read_ahead()) {
    transfer = socket_->receive(block.space().subspan(size));
    size += transfer.size;
  }
  in_bulk_ = size >= Block::usual_size;
  if (transfer.size == 0 && !transfer.would_block()) {
    if (transfer.error != 0) note_error(transfer.error);
    end_ = was_reset_ ? Input::reset : Input::finished;
    check_peer_later();
  }
  if (size > 0) return hold(std::move(block), size);
  await_input();
}

void SocketStream::hold(Block block, std::size_t size) {
  unread_ = block.first(size);
  charge_.set(block.capacity());
  held_ = std::move(block);
}

void SocketStream::consume(std::size_t size) {
  unread_ = unread_.subspan(size);
  if (unread_.empty()) {
    held_.reset();
    charge_.set(0);
    return await_input();
  }
  check_peer_later();
  if (unread_.size() >= held_->capacity() / 4) return;
  Block smaller(unread_.size());  // So that a few bytes don't pin a whole block.
  std::memcpy(smaller.space().data(), unread_.data(), unread_.size());
  hold(std::move(smaller), unread_.size());
}

void SocketStream::await_input() {
  if (end_ != Input::open || std::exchange(awaiting_input_, true)) return;
  socket_->when_readable([this] {
    awaiting_input_ = false;
    readable_ = true;
    notify();
  });
}

std::size_t SocketStream::write(const Received& data) {
  const Transfer sent = socket_->send(data.pieces);
  if (sent.error != 0 && !sent.would_block()) {
    note_error(sent.error);
  } else if (sent.size < data.size) {
    writable_ = false;
    socket_->when_writable([this] {
      writable_ = true;
      notify();
    });
  }
  return sent.size;
}

/// The kernel reports a reset once, to whichever call comes first, and a later read would take it for a clean
/// end. EPIPE is a reset that came after a FIN.
void SocketStream::note_error(int error) {
  was_reset_ |= error != EPIPE;
  note_peer_closed(error_text(error));
}

void SocketStream::shut_down() {
  if (!std::exchange(shut_down_, true)) shutdown(socket_->fd(), SHUT_WR);
}

std::size_t SocketStream::undelivered() {
  const bool strict = socket_->awaits_acknowledgement();
  // After a FIN each way, the kernel finishes by itself. Any other close may be a reset, which drops the
  // rest.
  if (peer_closed() || (!strict && shut_down_ && end_ == Input::finished)) return 0;
  const std::size_t queued =
      bytes_in(socket_->fd(), strict ? SocketQueue::unacknowledged : SocketQueue::unsent);
  if (queued <= (shut_down_ ? 1 : 0)) return 0;  // The FIN counts as one.
  if (const int error = get_option(socket_->fd(), SOL_SOCKET, SO_ERROR); error > 0) note_error(error);
  return queued - (shut_down_ ? 1 : 0);
}

void SocketStream::check_peer_later() {
  if (next_check_delay_ == Duration::zero() || peer_closed() || next_check_.running()) return;
  next_check_.start(next_check_delay_, [this] {
    if (input() == Input::open && !held_) return;
    next_check_delay_ = std::min<Duration>(2 * next_check_delay_, std::chrono::seconds(5));
    if (!local_peer_is_closed(socket_->fd())) return check_peer_later();
    note_peer_closed();
    notify();
  });
}

void SocketStream::close(bool reset) {
  socket_->close(reset);
  next_check_.cancel();
  held_.reset();
  charge_.set(0);
  if (end_ == Input::open) end_ = Input::reset;
}

}  // namespace pvisor
