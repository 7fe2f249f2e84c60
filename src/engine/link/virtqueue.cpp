#include "virtqueue.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <utility>

namespace pvisor::engine {
namespace {

static_assert(std::endian::native == std::endian::little, "the rings are read as they lie");

/// Both rings begin with their flags and their index.
constexpr std::size_t flags_at = 0;
constexpr std::size_t index_at = 2;
constexpr std::size_t entries_at = 4;

std::atomic_ref<std::uint16_t> field(MutableBytes ring, std::size_t at) {
  return std::atomic_ref(*reinterpret_cast<std::uint16_t*>(&ring[at]));
}

/// Reads each field once, whatever the compiler would rather do.
template <typename Plain>
Plain snapshot(Bytes shared) {
  const auto value = from_bytes<Plain>(shared);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return value;
}

}  // namespace

bool GuestMemory::map(const Region& region, const Fd& file) {
  // From the file's start, since a region may begin inside a huge page.
  const std::size_t size = region.file_offset + region.size;
  if (size < region.size || std::cmp_greater(size, lseek(file.get(), 0, SEEK_END))) return false;
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file.get(), 0);
  if (start == MAP_FAILED) return false;
  regions_.emplace_back(region, std::shared_ptr<std::uint8_t>(static_cast<std::uint8_t*>(start),
                                                              [size](void* at) { munmap(at, size); }));
  return true;
}

std::optional<MutableBytes> GuestMemory::find(Space space, std::uint64_t address, std::size_t size) const {
  for (const auto& [region, start] : regions_) {
    const std::uint64_t offset = address - region.*space;
    if (offset < region.size && size <= region.size - offset)
      return MutableBytes(start.get() + region.file_offset + offset, size);
  }
  return std::nullopt;
}

void Virtqueue::start(const GuestMemory& memory) {
  const auto find = [&](std::uint64_t address, std::size_t bytes) {
    const auto ring = memory.find(&GuestMemory::Region::monitor_address, address, bytes);
    broken_ |= !ring || std::bit_cast<std::uintptr_t>(ring->data()) % 2 != 0;
    return ring.value_or(MutableBytes());
  };
  broken_ |= !std::has_single_bit(size) || size > 32768;
  descriptors_ = find(addresses.descriptors, size * sizeof(vring_desc));
  available_ = find(addresses.available, entries_at + size * sizeof(std::uint16_t));
  used_ = find(addresses.used, entries_at + size * sizeof(vring_used_elem));
  memory_ = &memory;
}

bool Virtqueue::take_chain() {
  if (!is_running()) return false;
  const auto position = static_cast<std::uint16_t>(next + chains_.size());
  if (field(available_, index_at).load(std::memory_order_acquire) == position) return false;
  const std::uint16_t head = field(available_, entries_at + position % size * sizeof head).load();
  const std::size_t before = capacity_;
  for (vring_desc link{.flags = VRING_DESC_F_NEXT, .next = head}; (link.flags & VRING_DESC_F_NEXT) != 0;) {
    // More buffers than the table has means a loop.
    broken_ = link.next >= size || buffers_.size() == size;
    if (broken_) return false;
    link = snapshot<vring_desc>(descriptors_.subspan(link.next * sizeof link));
    const auto buffer = memory_->find(&GuestMemory::Region::guest_address, link.addr, link.len);
    broken_ = !buffer || (link.flags & VRING_DESC_F_INDIRECT) != 0;
    if (!buffer || broken_) return false;
    buffers_.push_back(*buffer);
    capacity_ += buffer->size();
  }
  chains_.push_back(
      {head, static_cast<std::uint32_t>(std::min<std::size_t>(capacity_ - before, UINT32_MAX))});
  return true;
}

void Virtqueue::use_chains(std::size_t bytes) {
  for (vring_used_elem chain : chains_) {
    chain.len = static_cast<std::uint32_t>(std::min<std::size_t>(chain.len, bytes));
    bytes -= chain.len;
    std::ranges::copy(bytes_of(chain), &used_[entries_at + next++ % size * sizeof chain]);
  }
  field(used_, index_at).store(next, std::memory_order_release);
  has_news_ = true;
}

std::size_t Virtqueue::reserve(std::size_t bytes, std::size_t most_chains) {
  buffers_.clear();
  chains_.clear();
  capacity_ = 0;
  while (capacity_ < bytes && chains_.size() < most_chains && (chains_.empty() || buffers_.size() < size)) {
    if (!take_chain()) return 0;
  }
  return chains_.size();
}

std::optional<std::size_t> Virtqueue::read(MutableBytes into) {
  if (reserve(1, 1) == 0) return std::nullopt;
  for (const Bytes buffer : buffers_) {
    const Bytes part = buffer.first(std::min(buffer.size(), into.size()));
    std::copy(part.begin(), part.end(), into.begin());
    into = into.subspan(part.size());
  }
  use_chains(0);
  return capacity_;
}

bool Virtqueue::write(Pieces data) {
  if (total_size(data) > capacity_) return false;
  auto buffer = buffers_.begin();
  for (Bytes piece : data) {
    while (!piece.empty()) {
      while (buffer->empty()) ++buffer;
      const std::size_t part = std::min(piece.size(), buffer->size());
      std::memcpy(buffer->data(), piece.data(), part);
      piece = piece.subspan(part);
      *buffer = buffer->subspan(part);
    }
  }
  use_chains(total_size(data));
  return true;
}

void Virtqueue::ask_for_kicks(bool wanted) {
  if (!is_running()) return;
  field(used_, flags_at).store(wanted ? 0 : VRING_USED_F_NO_NOTIFY);
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

bool Virtqueue::take_interrupt() {
  if (!std::exchange(has_news_, false) || !is_running()) return false;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return (field(available_, flags_at).load() & VRING_AVAIL_F_NO_INTERRUPT) == 0;
}

}  // namespace pvisor::engine
