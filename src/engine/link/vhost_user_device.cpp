#include "vhost_user_device.hpp"

#include <sys/eventfd.h>

#include "pvisor/os/descriptor_passing.hpp"
#include "pvisor/os/sockets.hpp"

namespace pvisor::engine {

using vhost_user::Header;
using vhost_user::Request;
using vhost_user::RingState;

VhostUserDevice::VhostUserDevice(Reactor& reactor, Fd socket, Callback on_news)
    : reactor_(reactor), socket_(reactor, std::move(socket)), on_news_(std::move(on_news)) {
  set_nonblocking(socket_.fd());
  if (get_option(socket_.fd(), SOL_SOCKET, SO_ACCEPTCONN) != 1) {
    socket_.whenever_readable([this] { read_requests(); });
    return;
  }
  socket_.when_readable([this] {
    Fd monitor = accept_from(socket_.fd());
    socket_ = monitor ? Watch(reactor_, std::move(monitor)) : Watch();
    socket_ ? socket_.whenever_readable([this] { read_requests(); }) : on_news_();
  });
}

void VhostUserDevice::interrupt() {
  for (Ring& ring : rings_) {
    if (ring.queue.take_interrupt()) eventfd_write(ring.call.get(), 1);
  }
}

void VhostUserDevice::read_requests() {
  std::array<std::uint8_t, 1024> chunk;
  const ssize_t size = receive_with_descriptors(socket_.fd(), chunk, descriptors_);
  if (size < 0 && errno == EAGAIN) return;
  if (size > 0) input_.append(Bytes(chunk).first(static_cast<std::size_t>(size)));
  while (!broken_) {
    Reader reader(input_.front());
    const auto header = from_bytes<Header>(reader.take(sizeof(Header)));
    broken_ =
        header.size > chunk.size() || header.request > UINT8_MAX || descriptors_.size() > most_descriptors;
    const Bytes body = reader.take(header.size);
    if (broken_ || !reader.ok()) break;
    broken_ = !obey(static_cast<Request>(header.request), body);
    input_.consume(sizeof header + body.size());
  }
  if (size <= 0 || broken_) socket_ = {};
  on_news_();
}

bool VhostUserDevice::obey(Request request, Bytes body) {
  switch (request) {
    case Request::get_features:
      return reply(request, bytes_of(vhost_user::all_features));
    case Request::set_features:
      features_ = from_bytes<std::uint64_t>(body);
      return true;
    case Request::get_protocol_features:
      return reply(request, bytes_of(std::uint64_t{0}));
    case Request::set_memory_table:
      return set_memory(body);
    case Request::set_owner:
    case Request::reset_owner:
    case Request::set_protocol_features:
    case Request::set_ring_enable:  // It chooses among several pairs of queues.
      return true;
    default:
      return set_up_ring(request, body);
  }
}

bool VhostUserDevice::set_up_ring(Request request, Bytes body) {
  const auto state = from_bytes<RingState>(body);
  const std::uint32_t number = state.ring & ~vhost_user::without_descriptor;
  if (number >= rings_.size()) return false;
  Ring& ring = rings_[number];
  const auto descriptor = [&] { return number == state.ring ? take_descriptor() : Fd(); };
  // A ring's shape stands while it runs.
  const bool is_stopped = !ring.kick;
  switch (request) {
    case Request::set_ring_size:
      if (is_stopped) ring.queue.size = state.value;
      return is_stopped;
    case Request::set_ring_base:
      ring.queue.next = static_cast<std::uint16_t>(state.value);
      return true;
    case Request::set_ring_addresses:
      ring.queue.addresses =
          from_bytes<Virtqueue::Addresses>(body.subspan(std::min(sizeof state, body.size())));
      if (!is_stopped) ring.queue.start(memory_);
      return true;
    case Request::get_ring_base:
      // A guest that powers off may have more in its ring than one turn takes.
      for (std::uint32_t turn = 0; ring.kick && number == vhost_user::from_guest && turn < ring.queue.size;
           ++turn) {
        const std::uint16_t before = ring.queue.next;
        on_news_();
        if (ring.queue.next == before) break;
      }
      interrupt();
      ring.queue.stop();
      ring.kick = {};
      return reply(request, bytes_of(RingState{number, ring.queue.next}));
    case Request::set_ring_kick:
      start(ring, descriptor());
      return static_cast<bool>(ring.kick);
    case Request::set_ring_call:
      ring.call = descriptor();
      // An interrupt may have gone to the one before.
      if (ring.kick) eventfd_write(ring.call.get(), 1);
      return true;
    case Request::set_ring_error:
      descriptor();
      return true;
    default:
      return false;
  }
}

bool VhostUserDevice::set_memory(Bytes body) {
  Reader reader(body);
  GuestMemory memory;
  for (auto count = from_bytes<std::uint32_t>(reader.take(8)); count > 0; --count) {
    const auto region = from_bytes<GuestMemory::Region>(reader.take(sizeof(GuestMemory::Region)));
    if (!memory.map(region, take_descriptor())) return false;
  }
  memory_ = std::move(memory);
  for (Ring& ring : rings_) {
    if (ring.kick) ring.queue.start(memory_);
  }
  return true;
}

void VhostUserDevice::start(Ring& ring, Fd kick) {
  ring.queue.stop();
  ring.kick = kick ? Watch(reactor_, std::move(kick)) : Watch();
  if (!ring.kick) return;
  ring.queue.start(memory_);
  ring.kick.whenever_readable([this, &ring] {
    // What is no eventfd could be readable for ever.
    eventfd_t count = 0;
    errno = 0;
    if (eventfd_read(ring.kick.fd(), &count) < 0 ? errno != EAGAIN : count == 0) broken_ = true;
    on_news_();
  });
}

Fd VhostUserDevice::take_descriptor() {
  if (descriptors_.empty()) return {};
  Fd taken = std::move(descriptors_.front());
  descriptors_.pop_front();
  set_nonblocking(taken.get());
  return taken;
}

bool VhostUserDevice::reply(Request request, Bytes body) {
  const Header header{static_cast<std::uint32_t>(request), Header::version | Header::is_reply,
                      static_cast<std::uint32_t>(body.size())};
  const ByteString message = Writer().bytes(bytes_of(header)).bytes(body).take();
  return send_with_descriptors(socket_.fd(), message, {}) == std::ssize(message) || errno == EPIPE;
}

}  // namespace pvisor::engine
