#include "pvisor/event/channel.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "pvisor/base/error.hpp"
#include "pvisor/os/descriptor_passing.hpp"
#include "pvisor/os/sockets.hpp"

namespace pvisor {

Fd Message::take_descriptor(std::size_t index) {
  if (index >= descriptors.size()) throw lost_descriptor();
  return std::move(descriptors[index]);
}

Channel::Channel(Reactor& reactor, Fd stream)
    : reactor_(reactor),
      stream_(reactor, std::move(stream)),
      is_socket_(get_option(stream_.fd(), SOL_SOCKET, SO_TYPE) >= 0) {
  set_nonblocking(stream_.fd());
}

void Channel::enqueue(std::uint8_t kind, std::string_view body, std::vector<Fd> descriptors) {
  ensure(descriptors.size() <= most_descriptors, "too many descriptors in one message");
  const bool was_idle = output_.empty();
  const ByteString header = Writer().u32(body.size()).u8(kind).u8(descriptors.size()).take();
  if (!descriptors.empty()) attachments_.push_back({written_ + output_.size(), std::move(descriptors)});
  output_.append(header);
  output_.append(as_bytes(body));
  if (was_idle) write_queued();
}

void Channel::write_queued() {
  while (!output_.empty()) {
    // One write carries at most one attachment, on its first byte.
    const bool attached = !attachments_.empty() && attachments_.front().offset == written_;
    const std::size_t next = attached ? 1 : 0;
    Bytes data = output_.front();
    if (next < attachments_.size()) data = data.first(attachments_[next].offset - written_);
    const auto descriptors = attached ? std::span(attachments_.front().descriptors) : std::span<Fd>();
    const ssize_t size = is_socket_ ? send_with_descriptors(stream_.fd(), data, descriptors)
                                    : write(stream_.fd(), data.data(), data.size());
    if (size < 0 && errno == EAGAIN) return stream_.when_writable([this] { write_queued(); });
    // The user has too many descriptors in flight, or the kernel is short of memory. No event says when that
    // ends.
    if (size < 0 && (errno == ETOOMANYREFS || errno == ENOBUFS || errno == ENOMEM))
      return retry_.start(std::chrono::milliseconds(2), [this] { write_queued(); });
    if (size < 0) break;  // The reading side reports the end, after what the peer sent before it.
    if (attached) attachments_.pop_front();
    output_.consume(static_cast<std::size_t>(size));
    written_ += static_cast<std::size_t>(size);
  }
  output_.clear();
  attachments_.clear();
  if (on_sent_) reactor_.post(lifetime_.guard(std::exchange(on_sent_, nullptr)));
}

void Channel::when_sent(Callback callback) {
  on_sent_ = std::move(callback);
  if (output_.empty()) write_queued();
}

void Channel::read_some() {
  std::array<std::uint8_t, 65536> chunk;
  const ssize_t size = is_socket_ ? receive_with_descriptors(stream_.fd(), chunk, received_)
                                  : read(stream_.fd(), chunk.data(), chunk.size());
  if (size > 0) input_.append(Bytes(chunk).first(static_cast<std::size_t>(size)));
  if (size == 0 || (size < 0 && errno != EAGAIN) || received_.size() > 4 * most_descriptors) ended_ = true;
}

std::optional<Message> Channel::next_message() {
  Reader reader(input_.front());
  const std::size_t size = reader.u32();
  Message message{.kind = reader.u8()};
  const std::size_t count = reader.u8();
  if (size > largest_body) ended_ = true;
  const Bytes body = reader.take(size);
  if (!reader.ok()) return std::nullopt;
  message.body = as_text(body);
  for (; message.descriptors.size() < count && !received_.empty(); received_.pop_front()) {
    message.descriptors.push_back(std::move(received_.front()));
  }
  input_.consume(input_.size() - reader.rest().size());
  if (input_.empty()) input_.clear();
  return message;
}

void Channel::listen(std::function<void(Message)> on_message, Callback on_close) {
  on_message_ = std::move(on_message);
  on_close_ = std::move(on_close);
  resume();
}

void Channel::dispatch_waiting() {
  while (on_message_ && !ended_ && bytes_in(stream_.fd(), SocketQueue::unread) > 0) {
    read_some();
    dispatch();
  }
}

void Channel::resume() {
  paused_ = false;
  reactor_.post(lifetime_.guard([this] { dispatch(); }));
}

void Channel::dispatch() {
  const auto alive = lifetime_.witness();
  while (!paused_) {
    auto message = next_message();
    if (!message) break;
    const auto on_message = on_message_;  // The call may destroy the original.
    on_message(std::move(*message));
    if (alive.expired()) return;
  }
  if (paused_) return;
  if (!ended_) {
    stream_.when_readable([this] {
      read_some();
      dispatch();
    });
  } else if (const Callback on_close = std::exchange(on_close_, nullptr)) {
    on_close();
  }
}

std::optional<Message> Channel::await(std::optional<Duration> timeout) {
  const Instant start = Clock::now();
  while (true) {
    if (auto message = next_message()) return message;
    int wait_ms = -1;
    if (timeout) {
      wait_ms = static_cast<int>(
          std::chrono::ceil<std::chrono::milliseconds>(start + *timeout - Clock::now()).count());
      if (wait_ms <= 0) return std::nullopt;
    }
    if (ended_) return std::nullopt;
    pollfd ready{.fd = stream_.fd(),
                 .events = static_cast<short>(output_.empty() ? POLLIN : POLLIN | POLLOUT)};
    ::poll(&ready, 1, wait_ms);
    write_queued();
    read_some();
  }
}

void Channel::flush() {
  while (!output_.empty()) {
    pollfd writable{.fd = stream_.fd(), .events = POLLOUT};
    ::poll(&writable, 1, -1);
    write_queued();
  }
}

}  // namespace pvisor
