#pragma once

#include <optional>

#include "pvisor/stream/budget.hpp"
#include "pvisor/stream/socket.hpp"
#include "pvisor/stream/stream.hpp"

namespace pvisor {

/// A stream over a kernel socket. It holds a buffer only while it has unconsumed input, and reads once for
/// each turn of the reactor.
class SocketStream final : public Stream {
 public:
  SocketStream(Reactor& reactor, Budget& budget, std::unique_ptr<Socket> socket);
  SocketStream(Reactor& reactor, Budget& budget, Fd socket);

  /// For a peer in this network namespace. TCP shows a close and a half-close alike, so once the peer has
  /// gone quiet the stream asks the kernel, from time to time, whether any process still has that socket.
  void watch_for_departure() { next_check_delay_ = std::chrono::milliseconds(100); }

  Received read(std::size_t wanted) override;
  void consume(std::size_t size) override;
  Input input() const override { return held_ ? Input::open : end_; }
  std::size_t room() override { return writable_ ? SIZE_MAX : 0; }
  std::size_t write(const Received& data) override;
  void shut_down() override;
  std::size_t undelivered() override;
  void close(bool reset) override;

 private:
  void fill(std::size_t wanted);
  void hold(Block block, std::size_t size);
  void await_input();
  void note_error(int error);
  void check_peer_later();

  Budget& budget_;
  Budget::Charge charge_;
  std::unique_ptr<Socket> socket_;
  std::optional<Block> held_;
  Bytes unread_;  // In `held_`.
  Input end_ = Input::open;
  bool readable_ = false;
  bool awaiting_input_ = false;
  bool writable_ = true;
  bool in_bulk_ = false;  // The last read was large, so the next may be.
  bool was_reset_ = false;
  bool shut_down_ = false;
  Duration next_check_delay_{};
  Timer next_check_;
};

}  // namespace pvisor
