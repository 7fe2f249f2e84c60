#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>

#include "offload.hpp"
#include "pvisor/engine/link/link.hpp"
#include "turn_buffer.hpp"

namespace pvisor::engine {
namespace {

class TunLink final : public Link {
 public:
  TunLink(Reactor& reactor, Fd device) : device_(reactor, std::move(device)) {
    set_nonblocking(device_.fd());
  }

  void start(Receiver& receiver) override {
    receiver_ = &receiver;
    device_.whenever_readable([this] { read_turn(); });
  }

  bool read_turn() override {
    if (!device_) return false;

    int error = 0;
    MutableBytes space = turn_buffer();
    for (int packets = 0; packets < frames_in_a_turn && space.size() >= largest_frame; ++packets) {
      const ssize_t size = read(device_.fd(), space.data(), largest_frame);
      if (size <= 0) {
        error = size == 0 ? EPIPE : errno;
        break;
      }
      Reader frame(space.first(static_cast<std::size_t>(size)));
      space = space.subspan(static_cast<std::size_t>(size));
      frame.take(sizeof(OffloadHeader));
      if (const auto packet = parse_ipv4(frame.rest())) {
        receiver_->on_packet(*packet);
      } else {
        receiver_->on_unsupported();
      }
    }
    if (error == EAGAIN) device_.note_drained();
    receiver_->on_turn_ended();
    if (error != 0 && error != EAGAIN) {
      device_ = {};
      receiver_->on_hang_up(false);
    }
    return error == 0;
  }

  bool send(Headers headers, Bytes payload) override {
    OffloadHeader header = offload(headers, payload, 0);
    const std::array parts{iovec{&header, sizeof header},
                           iovec{const_cast<std::uint8_t*>(headers.bytes().data()), headers.bytes().size()},
                           iovec{const_cast<std::uint8_t*>(payload.data()), payload.size()}};
    return writev(device_.fd(), parts.data(), parts.size()) >= 0;
  }

  bool segments() const override { return true; }

  /// A write runs the guest's receive path there and then, so nothing queues.
  bool congested() const override { return false; }

 private:
  Watch device_;
  Receiver* receiver_ = nullptr;
};

}  // namespace

std::unique_ptr<Link> make_tun_link(Reactor& reactor, Fd device) {
  return std::make_unique<TunLink>(reactor, std::move(device));
}

}  // namespace pvisor::engine
