#pragma once

#include <array>
#include <optional>

#include "pvisor/base/bytes.hpp"
#include "pvisor/engine/link/vhost_user.hpp"
#include "pvisor/os/fd.hpp"

namespace pvisor::fake {

/// A monitor and its guest's virtio-net driver in one, at the far end of a vhost-user socket. Each descriptor
/// has a buffer of its own, and both ends take them in order. A message is a frame behind its 12-byte header.
class VirtioCard {
 public:
  static constexpr std::size_t header_size = 12;

  struct Ring {
    std::uint16_t size;
    std::size_t buffer_size;
    MutableBytes descriptors;
    MutableBytes available;
    MutableBytes used;
    MutableBytes buffers;
    Fd kick;
    Fd call;
    std::uint16_t offered = 0;
    std::uint16_t returned = 0;
  };

  explicit VirtioCard(Fd monitors_end);
  VirtioCard(const VirtioCard&) = delete;
  ~VirtioCard();

  void request(engine::vhost_user::Request kind, Bytes body, std::span<const Fd> descriptors = {}) const;
  /// Waits for the answer to a request.
  std::uint64_t answer() const;
  void start(std::uint64_t features);

  /// Where to put the next message. Empty while the ring is full.
  MutableBytes next_to_send();
  void send(std::size_t size);
  /// The next message, in pieces that lie in the ring until `offer_buffers`. Empty if there is none.
  std::vector<Bytes> receive();
  void offer_buffers();
  /// Unless the device has asked for none.
  void kick(std::uint32_t number) const;

  Fd socket;
  MutableBytes memory;
  std::array<Ring, 2> rings;

 private:
  void offer(Ring& ring, std::size_t size, std::uint16_t flags) const;
  std::uint64_t address_of(Bytes part) const {
    return static_cast<std::uint64_t>(part.data() - memory.data());
  }

  Fd file_;
};

}  // namespace pvisor::fake
