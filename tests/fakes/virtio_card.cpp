#include "virtio_card.hpp"

#define VIRTIO_RING_NO_LEGACY  // That part is not valid C++.
#include <linux/virtio_ring.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <bit>

#include "pvisor/os/descriptor_passing.hpp"

namespace pvisor::fake {
namespace {

using namespace engine::vhost_user;

std::atomic_ref<std::uint16_t> word(MutableBytes ring, std::size_t number) {
  return std::atomic_ref(*reinterpret_cast<std::uint16_t*>(&ring[2 * number]));
}

}  // namespace

VirtioCard::VirtioCard(Fd monitors_end)
    : socket(std::move(monitors_end)),
      rings{{{.size = 1024, .buffer_size = 4096}, {.size = 64, .buffer_size = std::size_t{17} * 4096}}},
      file_(memfd_create("guest", MFD_CLOEXEC)) {
  constexpr std::size_t size = std::size_t{9} << 20;
  check(ftruncate(file_.get(), size), "make a guest's memory");
  memory = {
      static_cast<std::uint8_t*>(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0)),
      size};
  MutableBytes rest = memory;
  const auto take = [&](std::size_t part) { return std::exchange(rest, rest.subspan(part)).first(part); };
  for (Ring& ring : rings) {
    for (MutableBytes* part : {&ring.descriptors, &ring.available, &ring.used}) *part = take(16384);
    ring.buffers = take(ring.size * ring.buffer_size);
    ring.kick.reset(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    ring.call.reset(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  }
}

VirtioCard::~VirtioCard() { munmap(memory.data(), memory.size()); }

void VirtioCard::request(Request kind, Bytes body, std::span<const Fd> descriptors) const {
  const Header header{.request = static_cast<std::uint32_t>(kind),
                      .size = static_cast<std::uint32_t>(body.size())};
  send_with_descriptors(socket.get(), Writer().bytes(bytes_of(header)).bytes(body).take(), descriptors);
}

std::uint64_t VirtioCard::answer() const {
  std::array<std::uint8_t, sizeof(Header) + 8> reply{};
  recv(socket.get(), reply.data(), reply.size(), MSG_WAITALL);
  return from_bytes<std::uint64_t>(Bytes(reply).last(8));
}

void VirtioCard::start(std::uint64_t features) {
  const auto own = [](Bytes part) { return std::bit_cast<std::uint64_t>(part.data()); };
  request(Request::set_owner, {});
  request(Request::set_features, bytes_of(features));
  request(Request::set_memory_table,
          bytes_of(std::array<std::uint64_t, 5>{1, 0, memory.size(), own(memory), 0}), {&file_, 1});
  for (const std::uint32_t number : {to_guest, from_guest}) {
    const Ring& ring = rings.at(number);
    request(Request::set_ring_size, bytes_of(RingState{number, ring.size}));
    request(Request::set_ring_base, bytes_of(RingState{number, word(ring.used, 1).load()}));
    request(Request::set_ring_addresses,
            bytes_of(std::array<std::uint64_t, 5>{number, own(ring.descriptors), own(ring.used),
                                                  own(ring.available), 0}));
    request(Request::set_ring_call, bytes_of(RingState{number}), {&ring.call, 1});
    request(Request::set_ring_kick, bytes_of(RingState{number}), {&ring.kick, 1});
    request(Request::set_ring_enable, bytes_of(RingState{number, 1}));
  }
}

void VirtioCard::offer(Ring& ring, std::size_t size, std::uint16_t flags) const {
  const auto slot = static_cast<std::uint16_t>(ring.offered % ring.size);
  const vring_desc descriptor{address_of(ring.buffers) + slot * ring.buffer_size,
                              static_cast<std::uint32_t>(size), flags};
  std::ranges::copy(bytes_of(descriptor), &ring.descriptors[slot * sizeof descriptor]);
  word(ring.available, 2U + slot).store(slot, std::memory_order_relaxed);
  word(ring.available, 1).store(++ring.offered, std::memory_order_release);
}

MutableBytes VirtioCard::next_to_send() {
  Ring& ring = rings[from_guest];
  ring.returned = word(ring.used, 1).load();
  if (static_cast<std::uint16_t>(ring.offered - ring.returned) == ring.size) return {};
  return ring.buffers.subspan(ring.offered % ring.size * ring.buffer_size, ring.buffer_size);
}

void VirtioCard::send(std::size_t size) { offer(rings[from_guest], size, 0); }

std::vector<Bytes> VirtioCard::receive() {
  Ring& ring = rings[to_guest];
  std::vector<Bytes> pieces;
  for (std::size_t count = word(ring.used, 1).load() == ring.returned ? 0 : 1; pieces.size() < count;) {
    const auto used = from_bytes<vring_used_elem>(
        ring.used.subspan(4 + ring.returned++ % ring.size * sizeof(vring_used_elem)));
    pieces.emplace_back(ring.buffers.subspan(used.id * ring.buffer_size, used.len));
    count = from_bytes<std::uint16_t>(pieces[0].subspan(header_size - 2));
  }
  return pieces;
}

void VirtioCard::offer_buffers() {
  Ring& ring = rings[to_guest];
  while (static_cast<std::uint16_t>(ring.offered - ring.returned) < ring.size)
    offer(ring, ring.buffer_size, VRING_DESC_F_WRITE);
  kick(to_guest);
}

void VirtioCard::kick(std::uint32_t number) const {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if ((word(rings.at(number).used, 0).load() & VRING_USED_F_NO_NOTIFY) == 0)
    eventfd_write(rings.at(number).kick.get(), 1);
}

}  // namespace pvisor::fake
