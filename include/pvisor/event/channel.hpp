#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "pvisor/base/bytes.hpp"
#include "pvisor/event/reactor.hpp"

namespace pvisor {

/// One message between two of our processes. Each protocol gives `kind` an enumeration of its own.
struct Message {
  std::uint8_t kind = 0;
  std::string body;
  std::vector<Fd> descriptors;

  template <typename Kind>
  Kind as() const {
    return static_cast<Kind>(kind);
  }
  /// Throws unless the message carries it.
  Fd take_descriptor(std::size_t index = 0);
};

template <typename... Fds>
std::vector<Fd> descriptors(Fds... fds) {
  std::vector<Fd> list;
  (list.push_back(std::move(fds)), ...);
  return list;
}

/// Messages over a byte stream: a 4-byte length, the kind, the number of descriptors, and the body.
/// Descriptors need a Unix socket.
class Channel {
 public:
  static constexpr std::size_t largest_body = std::size_t{64} << 20;

  Channel(Reactor& reactor, Fd stream);
  Channel(const Channel&) = delete;

  /// Never blocks: what the peer isn't ready for is queued. After the peer has gone it does nothing.
  template <typename Kind>
  void send(Kind kind, std::string_view body = {}, std::vector<Fd> descriptors = {}) {
    enqueue(static_cast<std::uint8_t>(kind), body, std::move(descriptors));
  }
  std::size_t unsent() const { return output_.size(); }
  /// Calls back once the queue is empty.
  void when_sent(Callback callback);

  /// Reports messages, and then the end of the stream. Either callback may destroy the channel.
  void listen(std::function<void(Message)> on_message, Callback on_close);
  /// Reports now the messages that the peer has already sent. The callback must not destroy the channel.
  void dispatch_waiting();
  /// Holds messages back, so that the sender feels it.
  void pause() { paused_ = true; }
  void resume();

  /// Blocks for the next message, sending what is queued meanwhile. Nothing at the end or after `timeout`.
  std::optional<Message> await(std::optional<Duration> timeout = std::nullopt);
  /// Blocks until the queue is sent.
  void flush();

 private:
  struct Attachment {
    std::uint64_t offset;  // Of the first byte of its message, in the whole stream.
    std::vector<Fd> descriptors;
  };

  void enqueue(std::uint8_t kind, std::string_view body, std::vector<Fd> descriptors);
  void write_queued();
  void read_some();
  std::optional<Message> next_message();
  void dispatch();

  Reactor& reactor_;
  Watch stream_;
  Timer retry_{reactor_};
  bool is_socket_;
  bool ended_ = false;
  bool paused_ = false;
  ByteQueue input_;
  std::deque<Fd> received_;
  ByteQueue output_;
  std::deque<Attachment> attachments_;
  std::uint64_t written_ = 0;
  std::function<void(Message)> on_message_;
  Callback on_close_;
  Callback on_sent_;
  Lifetime lifetime_;
};

}  // namespace pvisor
