#pragma once

#define VIRTIO_RING_NO_LEGACY  // That part is not valid C++.
#include <linux/virtio_ring.h>

#include <memory>
#include <optional>

#include "pvisor/base/bytes.hpp"
#include "pvisor/os/fd.hpp"

namespace pvisor::engine {

/// A VM's memory, as its monitor shares it. The guest can change any of it at any moment, so whatever is
/// judged is copied out first.
class GuestMemory {
 public:
  /// As vhost-user sends it.
  struct Region {
    std::uint64_t guest_address;
    std::uint64_t size;
    std::uint64_t monitor_address;
    std::uint64_t file_offset;
  };
  using Space = std::uint64_t Region::*;

  bool map(const Region& region, const Fd& file);
  /// Nothing unless all of it lies in one region.
  std::optional<MutableBytes> find(Space space, std::uint64_t address, std::size_t size) const;

 private:
  std::vector<std::pair<Region, std::shared_ptr<std::uint8_t>>> regions_;
};

/// The device's side of a split virtqueue. Chains of buffers are used in the order in which they came. One
/// that makes no sense breaks the queue for good.
class Virtqueue {
 public:
  /// In the monitor's address space.
  struct Addresses {
    std::uint64_t descriptors;
    std::uint64_t used;
    std::uint64_t available;
  };

  /// Finds the rings. It must be called again before the memory that it was given is unmapped.
  void start(const GuestMemory& memory);
  void stop() { memory_ = nullptr; }
  bool is_running() const { return memory_ != nullptr && !broken_; }
  bool is_broken() const { return broken_; }

  /// Copies the next chain out, and returns its whole size, even if that is more than `into` holds.
  std::optional<std::size_t> read(MutableBytes into);

  /// Takes chains until they hold `bytes`, and no more than `most_chains`. Returns how many. With 0 there are
  /// too few yet. Nothing has changed for the guest until `write`.
  std::size_t reserve(std::size_t bytes, std::size_t most_chains);
  /// Fills what was just reserved. If it doesn't fit, the chains stay for the next.
  bool write(Pieces data);

  /// Whether the guest should kick after it adds a chain. Look at the queue again after asking for that.
  void ask_for_kicks(bool wanted);
  /// Whether the guest wants to be told of the chains that were used since the last call.
  bool take_interrupt();

  std::uint32_t size = 0;
  Addresses addresses{};
  std::uint16_t next = 0;  ///< Counts the chains that have been used.

 private:
  bool take_chain();
  void use_chains(std::size_t bytes);

  const GuestMemory* memory_ = nullptr;
  MutableBytes descriptors_;
  MutableBytes available_;
  MutableBytes used_;
  std::vector<MutableBytes> buffers_;    // Of the chains that are taken and not yet used.
  std::vector<vring_used_elem> chains_;  // Each with its capacity.
  std::size_t capacity_ = 0;
  bool has_news_ = false;
  bool broken_ = false;
};

}  // namespace pvisor::engine
