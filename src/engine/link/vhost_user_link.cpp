#include <list>

#include "ethernet_link.hpp"
#include "offload.hpp"
#include "turn_buffer.hpp"
#include "vhost_user_device.hpp"

namespace pvisor::engine {
namespace {

class VhostUserLink final : public EthernetLink {
 public:
  VhostUserLink(Reactor& reactor, Fd socket, std::uint16_t mtu)
      : EthernetLink(mtu),
        reactor_(reactor),
        device_(std::in_place, reactor, std::move(socket), [this] { serve(); }) {}

  void start(Receiver& receiver) override { receiver_ = &receiver; }

  bool read_turn() override {
    if (!device_) return false;
    Virtqueue& queue = device_->queue(vhost_user::from_guest);
    queue.ask_for_kicks(false);
    bool has_more = true;
    bool wants_kicks = false;
    MutableBytes space = turn_buffer();
    for (int frames = 0; has_more && frames < frames_in_a_turn && space.size() >= largest_frame; ++frames) {
      if (const auto size = queue.read(space.first(largest_frame))) {
        const Bytes message = space.first(*size <= largest_frame ? *size : 0);
        space = space.subspan(message.size());
        take_with_header(message);
      } else {
        has_more = !std::exchange(wants_kicks, true);
        if (has_more) queue.ask_for_kicks(true);
      }
    }
    device_->interrupt();
    receiver_->on_turn_ended();
    return has_more;
  }

  bool send(Headers headers, Bytes payload) override {
    if (!device_) return false;
    OffloadHeader header;
    if (device_->has(vhost_user::takes_unsummed)) {
      header = offload(headers, payload, ethernet_header_size);
    } else {
      headers.complete_checksum({&payload, 1});
    }
    return enqueue(header, std::array<Bytes, 3>{ipv4_frame_header(), headers.bytes(), payload});
  }

  bool segments() const override {
    return device_ && device_->has(vhost_user::takes_unsummed) && device_->has(vhost_user::takes_unsegmented);
  }

  bool congested() const override { return !unsent_.empty(); }

 private:
  struct Unsent {
    OffloadHeader header;
    ByteString frame;
  };

  /// A card that merges buffers, or any newer than version 1.0, has the number of them after the header.
  std::size_t count_size() const {
    return device_->has(vhost_user::merges_buffers | vhost_user::version_1) ? sizeof(std::uint16_t) : 0;
  }

  void take_with_header(Bytes message) {
    Reader reader(message);
    const auto header = from_bytes<OffloadHeader>(reader.take(sizeof(OffloadHeader) + count_size()));
    take(reader.rest(), (header.flags & OffloadHeader::needs_checksum) == 0);
  }

  void serve() {
    if (!device_) return;
    if (congested()) send_queued();
    device_->queue(vhost_user::to_guest).ask_for_kicks(congested());
    if (read_turn()) return later(&VhostUserLink::serve, serve_due_);
    if (device_->has_hung_up() || device_->is_broken()) later(&VhostUserLink::settle, settle_due_);
  }

  /// One interrupt covers all the frames of a turn of the reactor.
  void settle() {
    if (!device_) return;
    device_->interrupt();
    const bool broke = device_->is_broken();
    if (!broke && (!device_->has_hung_up() || serve_due_)) return;

    device_.reset();
    unsent_.clear();
    receiver_->on_hang_up(broke);
  }

  void later(void (VhostUserLink::*work)(), bool& is_due) {
    if (std::exchange(is_due, true)) return;
    reactor_.post(lifetime_.guard([this, work, &is_due] {
      is_due = false;
      (this->*work)();
    }));
  }

  void send_frame(Pieces frame) override { enqueue({}, frame); }

  bool enqueue(const OffloadHeader& header, Pieces frame) {
    if (unsent_.empty() && put(header, frame)) return true;
    if (unsent_size_ >= most_unsent) return false;
    Writer whole;
    for (const Bytes piece : frame) whole.bytes(piece);
    unsent_size_ += whole.size() + sizeof(Unsent);
    unsent_.push_back({header, whole.take()});
    // The guest may have added buffers just before it could see that we want to be told.
    if (unsent_.size() == 1) later(&VhostUserLink::serve, serve_due_);
    return true;
  }

  void send_queued() {
    device_->queue(vhost_user::to_guest).ask_for_kicks(true);
    for (; !unsent_.empty(); unsent_.pop_front()) {
      const Unsent& next = unsent_.front();
      if (!put(next.header, std::array<Bytes, 1>{next.frame})) return;
      unsent_size_ -= next.frame.size() + sizeof(Unsent);
    }
    receiver_->on_relief();
  }

  /// False if the guest has no room yet. A frame that it can never have room for is lost, as on a wire.
  bool put(const OffloadHeader& header, Pieces frame) {
    later(&VhostUserLink::settle, settle_due_);
    Virtqueue& queue = device_->queue(vhost_user::to_guest);
    const auto count =
        static_cast<std::uint16_t>(queue.reserve(sizeof header + count_size() + total_size(frame),
                                                 device_->has(vhost_user::merges_buffers) ? SIZE_MAX : 1));
    if (count == 0) return false;
    std::array<Bytes, 5> message{bytes_of(header), bytes_of(count).first(count_size())};
    std::ranges::copy(frame, message.begin() + 2);
    queue.write(message);
    return true;
  }

  Reactor& reactor_;
  std::optional<VhostUserDevice> device_;
  std::list<Unsent> unsent_;
  std::size_t unsent_size_ = 0;
  bool serve_due_ = false;
  bool settle_due_ = false;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<Link> make_vhost_user_link(Reactor& reactor, Fd socket, std::uint16_t mtu) {
  return std::make_unique<VhostUserLink>(reactor, std::move(socket), mtu);
}

}  // namespace pvisor::engine
