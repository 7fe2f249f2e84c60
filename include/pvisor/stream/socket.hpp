#pragma once

#include <cerrno>

#include "pvisor/base/bytes.hpp"
#include "pvisor/event/reactor.hpp"

namespace pvisor {

/// The result of one read or write. Neither a size nor an error is the end of the stream.
struct Transfer {
  std::size_t size = 0;
  int error = 0;

  static Transfer of(ssize_t result) {
    return result >= 0 ? Transfer{static_cast<std::size_t>(result)} : Transfer{0, errno};
  }
  bool would_block() const { return error == EAGAIN; }
};

/// A connected kernel socket. The engine's upstreams extend it, to count and pace what passes.
class Socket {
 public:
  explicit Socket(Watch watch) : watch_(std::move(watch)) {}
  Socket(const Socket&) = delete;
  virtual ~Socket() = default;

  int fd() const { return watch_.fd(); }
  bool is_open() const { return static_cast<bool>(watch_); }

  /// Sends no more than `most` bytes of `pieces`.
  virtual Transfer send(Pieces pieces, std::size_t most = SIZE_MAX);
  virtual Transfer receive(MutableBytes into);
  virtual void when_readable(Callback callback) { watch_.when_readable(std::move(callback)); }
  virtual void when_writable(Callback callback) { watch_.when_writable(std::move(callback)); }
  /// Whether a read that finds nothing is cheap.
  virtual bool may_read_ahead() const { return true; }
  /// Whether delivery means that the peer has acknowledged, and not only that the kernel has sent.
  virtual bool awaits_acknowledgement() const { return false; }
  virtual void close(bool reset);

  /// Called when the socket has been closed under its owner, who may destroy it there.
  Callback on_cut;

 private:
  Watch watch_;
};

}  // namespace pvisor
