#pragma once

#include <string>

#include "pvisor/event/reactor.hpp"
#include "pvisor/stream/block.hpp"

namespace pvisor {

/// Bytes that a stream has received. They stay valid until it is told to consume them.
struct Received {
  Pieces pieces;
  std::size_t size = 0;
  /// The buffer that they lie in, if a writer that takes them all may keep it and spare a copy.
  Block* block = nullptr;
  /// The end of the stream follows, so the same segment can carry it.
  bool last = false;
};

/// One end of a TCP connection, or of something that behaves like one: a kernel socket, a connection in lwIP,
/// TLS on another stream, or a protocol of our own.
///
/// Nothing blocks. Where a call can't make progress, the stream calls `on_ready` when it is worth another.
class Stream {
 public:
  enum class Input {
    open,      ///< More may come, or has come and is not yet consumed.
    finished,  ///< The peer has shut down, and all that it sent is consumed.
    reset,     ///< The connection broke, and all that came before that is consumed.
  };

  Stream() = default;
  Stream(const Stream&) = delete;
  virtual ~Stream() = default;

  /// The callback must not destroy the stream.
  void on_ready(Callback callback) { on_ready_ = std::move(callback); }

  /// What has arrived and is not yet consumed. `wanted` is a hint, and there may be more.
  virtual Received read(std::size_t wanted) = 0;
  virtual void consume(std::size_t size) = 0;
  virtual Input input() const = 0;

  /// The most that is worth offering to `write` now.
  virtual std::size_t room() = 0;
  /// Returns how much it took. The rest must be offered again.
  virtual std::size_t write(const Received& data) = 0;
  /// Nothing more will be written.
  virtual void shut_down() = 0;
  /// Written, and still liable to be lost by a close. No event says when this reaches zero.
  virtual std::size_t undelivered() = 0;

  /// Nobody will read what is written. What the peer sent before may still be read.
  bool peer_closed() const { return peer_closed_; }
  /// Why, if the connection broke.
  const std::string& error() const { return error_; }

  /// The last call.
  virtual void close(bool reset) = 0;

 protected:
  void notify() const {
    if (const Callback ready = on_ready_) ready();  // A copy, since the call may replace it.
  }
  void note_peer_closed(std::string_view error = {}) {
    peer_closed_ = true;
    if (error_.empty()) error_ = error;
  }

 private:
  Callback on_ready_;
  std::string error_;
  bool peer_closed_ = false;
};

}  // namespace pvisor
