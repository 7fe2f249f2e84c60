#include "pvisor/engine/flow/socket_flow.hpp"

#include <linux/tcp.h>
#include <netinet/in.h>

#include "pvisor/engine/egress/egress.hpp"
#include "pvisor/os/sockets.hpp"

namespace pvisor::engine {

SocketFlow::SocketFlow(Watch socket, std::unique_ptr<Upstream> upstream, Leftovers leftovers, Callback leave)
    : socket_(std::move(socket)),
      budget_(upstream->egress().budget()),
      charge_(budget_),
      leave_(std::move(leave)),
      relay_(std::move(upstream), *this) {
  set_option(socket_.fd(), IPPROTO_TCP, TCP_NODELAY, 1);
  if (!leftovers.to_guest.empty()) write(leftovers.to_guest);
  if (!leftovers.from_guest.empty()) relay_.from_guest(leftovers.from_guest);
  relay_.advance();
}

std::size_t SocketFlow::room() { return unsent_.empty() ? budget_.window() : 0; }

void SocketFlow::write(Bytes more) {
  if (broken_) return;
  const bool direct = unsent_.empty();
  if (!direct) unsent_.append(more);
  const Bytes data = direct ? more : unsent_.front();
  const Transfer sent =
      Transfer::of(send(socket_.fd(), data.data(), data.size(), MSG_DONTWAIT | MSG_NOSIGNAL));
  // What the guest wrote before it reset is still there to be read, so the reading side tells the relay.
  broken_ = sent.error != 0 && !sent.would_block();
  if (direct) {
    unsent_.append(data.subspan(sent.size));
  } else {
    unsent_.consume(sent.size);
  }
  if (broken_ || unsent_.empty()) unsent_.clear();
  charge_.set(unsent_.capacity());
  if (broken_ && read_out_) relay_.guest_reset();
  if (unsent_.empty() && ending_) shutdown(socket_.fd(), SHUT_WR);
  if (unsent_.empty()) return;
  socket_.when_writable([this] {
    write({});
    relay_.advance();
  });
}

void SocketFlow::deliver_end() {
  ending_ = true;
  if (unsent_.empty()) shutdown(socket_.fd(), SHUT_WR);
}

bool SocketFlow::caught_up() {
  // After a FIN each way, the kernel finishes by itself. Before a reset it must have nothing left to send.
  return unsent_.empty() &&
         (broken_ || (ending_ && read_out_) || bytes_in(socket_.fd(), SocketQueue::unsent) == 0);
}

void SocketFlow::on_advanced() {
  if (read_out_ || relay_.backlog() > 0 || std::exchange(reading_, true)) return;
  socket_.when_readable([this] { read(); });
}

void SocketFlow::read() {
  reading_ = false;
  Block block = budget_.block();
  const Transfer received =
      Transfer::of(recv(socket_.fd(), block.space().data(), block.capacity(), MSG_DONTWAIT));
  if (received.size > 0) {
    relay_.from_guest(block.first(received.size));
  } else if (!received.would_block()) {
    read_out_ = true;
    if (received.error != 0 || broken_) {
      relay_.guest_reset();
    } else {
      relay_.guest_finished();
    }
  }
  relay_.advance();
}

void SocketFlow::on_ended(bool reset) {
  if (reset) reset_on_close(socket_.fd());
  socket_ = {};
  leave_();
}

}  // namespace pvisor::engine
