#pragma once

#include <array>
#include <deque>

#include "pvisor/engine/link/vhost_user.hpp"
#include "pvisor/event/reactor.hpp"
#include "virtqueue.hpp"

namespace pvisor::engine {

/// A virtio device with two queues, which a monitor sets up over a vhost-user socket.
class VhostUserDevice {
 public:
  /// `socket` is connected, or listens for the one monitor.
  /// `on_news` is called when either queue may have new chains, and when the device has ended.
  VhostUserDevice(Reactor& reactor, Fd socket, Callback on_news);

  Virtqueue& queue(std::uint32_t number) { return rings_.at(number).queue; }
  bool has(std::uint64_t feature) const { return (features_ & feature) != 0; }
  /// Tells the guest of the chains that have been used.
  void interrupt();

  /// The queues stay readable after this.
  bool has_hung_up() const { return !socket_; }
  bool is_broken() const { return broken_ || rings_[0].queue.is_broken() || rings_[1].queue.is_broken(); }

 private:
  struct Ring {
    Virtqueue queue;
    Watch kick;
    Fd call;
  };

  void read_requests();
  bool obey(vhost_user::Request request, Bytes body);
  bool set_up_ring(vhost_user::Request request, Bytes body);
  bool set_memory(Bytes body);
  void start(Ring& ring, Fd kick);
  Fd take_descriptor();
  bool reply(vhost_user::Request request, Bytes body);

  Reactor& reactor_;
  Watch socket_;
  Callback on_news_;
  ByteQueue input_;
  std::deque<Fd> descriptors_;
  std::uint64_t features_ = 0;
  GuestMemory memory_;
  std::array<Ring, 2> rings_;
  bool broken_ = false;
};

}  // namespace pvisor::engine
