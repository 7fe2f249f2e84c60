#include <sys/socket.h>

#include <cerrno>

#include "ethernet_link.hpp"
#include "pvisor/os/sockets.hpp"
#include "turn_buffer.hpp"

namespace pvisor::engine {
namespace {

constexpr std::size_t length_size = 4;

class StreamLink final : public EthernetLink {
 public:
  StreamLink(Reactor& reactor, Fd socket, std::uint16_t mtu)
      : EthernetLink(mtu), reactor_(reactor), socket_(reactor, std::move(socket)), release_(reactor) {
    set_nonblocking(socket_.fd());
    set_option(socket_.fd(), SOL_SOCKET, SO_SNDBUF, most_unsent / 2);
  }

  void start(Receiver& receiver) override {
    receiver_ = &receiver;
    socket_.whenever_readable([this] { read_turn(); });
  }

  bool read_turn() override {
    if (!socket_) return false;
    const MutableBytes buffer = turn_buffer();
    const std::size_t carried = partial_.size();
    std::copy(partial_.begin(), partial_.end(), buffer.begin());
    const ssize_t size = recv(socket_.fd(), buffer.data() + carried, buffer.size() - largest_frame, 0);
    if (size < 0 && errno == EAGAIN) return false;

    bool in_step = size > 0;
    Bytes rest = buffer.first(in_step ? carried + static_cast<std::size_t>(size) : 0);
    while (in_step) {
      Reader reader(rest);
      const std::size_t length = reader.u32();
      in_step = length <= largest_frame - length_size;  // Past a wrong length no frame can be found again.
      const Bytes frame = reader.take(length);
      if (!in_step || !reader.ok()) break;
      take(frame, true);
      rest = reader.rest();
    }
    receiver_->on_turn_ended();
    if (in_step) {
      partial_.assign(rest.begin(), rest.end());
      return true;
    }

    socket_ = {};
    unsent_.clear();
    receiver_->on_hang_up(size > 0);
    return false;
  }

  bool send(Headers headers, Bytes payload) override {
    headers.complete_checksum({&payload, 1});
    return enqueue(std::array<Bytes, 3>{ipv4_frame_header(), headers.bytes(), payload});
  }

  bool segments() const override { return false; }

  bool congested() const override { return unsent_.size() >= congested_at; }

 private:
  static constexpr std::size_t congested_at = std::size_t{512} * 1024;

  void send_frame(Pieces frame) override { enqueue(frame); }

  bool enqueue(Pieces frame) {
    if (!socket_ || unsent_.size() >= most_unsent) return false;
    std::array<std::uint8_t, length_size> length{};
    store_u32(length, 0, total_size(frame));
    unsent_.append(length);
    for (const Bytes piece : frame) unsent_.append(piece);
    // All the frames of one turn of the reactor leave in one write.
    if (!std::exchange(flush_due_, true)) reactor_.post(lifetime_.guard([this] { flush(); }));
    return true;
  }

  void flush() {
    if (!socket_) return;
    const bool was_congested = congested();
    const Bytes data = unsent_.front();
    const ssize_t size = ::send(socket_.fd(), data.data(), data.size(), MSG_NOSIGNAL);
    // On an error the guest has gone, which the reading side reports after its last frames.
    unsent_.consume(size >= 0 ? static_cast<std::size_t>(size) : (errno == EAGAIN ? 0 : data.size()));
    flush_due_ = !unsent_.empty();
    if (flush_due_) socket_.when_writable([this] { flush(); });
    if (unsent_.capacity() > largest_frame && !release_.running()) release_when_idle();
    if (was_congested && !congested()) receiver_->on_relief();
  }

  void release_when_idle() {
    release_.start(std::chrono::seconds(1), [this] {
      if (unsent_.empty()) unsent_.clear();
    });
  }

  Reactor& reactor_;
  Watch socket_;

  ByteString partial_;  // The start of a frame whose end has not arrived.
  ByteQueue unsent_;
  bool flush_due_ = false;
  Timer release_;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<Link> make_stream_link(Reactor& reactor, Fd socket, std::uint16_t mtu) {
  return std::make_unique<StreamLink>(reactor, std::move(socket), mtu);
}

}  // namespace pvisor::engine
