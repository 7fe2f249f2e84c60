#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>

#include "pvisor/engine/link/link.hpp"
#include "turn_buffer.hpp"

namespace pvisor::engine {
namespace {

/// struct virtio_net_hdr. The kernel's header for it is not valid C++.
struct OffloadHeader {
  static constexpr std::uint8_t needs_checksum = 1;

  std::uint8_t flags = 0;
  std::uint8_t segmentation = 0;
  std::uint16_t header_size = 0;
  std::uint16_t segment_size = 0;
  std::uint16_t checksum_start = 0;
  std::uint16_t checksum_offset = 0;
};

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
    constexpr int most_packets = 64;
    int error = 0;
    MutableBytes space = turn_buffer();
    for (int packets = 0; packets < most_packets && space.size() >= largest_frame; ++packets) {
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
      receiver_->on_hang_up();
    }
    return error == 0;
  }

  bool send(Headers headers, Bytes payload) override {
    OffloadHeader offload;
    if (headers.protocol() == Protocol::icmp) {
      headers.complete_checksum({&payload, 1});
    } else {
      offload = {.flags = OffloadHeader::needs_checksum,
                 .checksum_start = ipv4_header_size,
                 .checksum_offset = static_cast<std::uint16_t>(headers.checksum_offset())};
    }
    const std::array parts{iovec{&offload, sizeof offload},
                           iovec{const_cast<std::uint8_t*>(headers.bytes().data()), headers.bytes().size()},
                           iovec{const_cast<std::uint8_t*>(payload.data()), payload.size()}};
    return writev(device_.fd(), parts.data(), parts.size()) >= 0;
  }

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
