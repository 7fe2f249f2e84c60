#pragma once

#include "pvisor/stream/budget.hpp"
#include "pvisor/stream/stream.hpp"

namespace pvisor {

/// A stream whose peer is a protocol of our own, such as an HTTP or DNS server. A Pump joins it to a real
/// one, so the protocol does no I/O and has no part in backpressure, half-closes or delivery.
class MemoryStream final : public Stream {
 public:
  class Peer {
   public:
    /// Returns how much it took. After taking less than all, it must call `flush` when it wants the rest.
    virtual std::size_t on_data(Bytes data) = 0;
    virtual void on_finished() = 0;
    /// Some of `output` has been taken.
    virtual void on_sent() {}
    /// Whether `on_data` would take nothing for some time.
    virtual bool is_full() const { return false; }
    /// How much of what it took is not yet passed on.
    virtual std::size_t unforwarded() const { return 0; }

   protected:
    ~Peer() = default;
  };

  MemoryStream(Budget& budget, Peer& peer) : peer_(&peer), charge_(budget) {}

  // For the peer. None of these has an effect on the other end until `flush`.
  ByteQueue output;
  void finish() { end_ = Input::finished; }
  void fail() {
    end_ = Input::reset;
    note_peer_closed();
  }
  /// The peer goes away. What it left in `output` is still read.
  void detach() {
    peer_ = nullptr;
    note_peer_closed();
  }
  void flush();

  Received read(std::size_t wanted) override;
  void consume(std::size_t size) override;
  Input input() const override { return output.empty() ? end_ : Input::open; }
  std::size_t room() override { return peer_ != nullptr && !peer_->is_full() ? SIZE_MAX : 0; }
  std::size_t write(const Received& data) override;
  void shut_down() override;
  std::size_t undelivered() override { return peer_ != nullptr ? peer_->unforwarded() : 0; }
  void close(bool /*reset*/) override { detach(); }

 private:
  Peer* peer_;
  Budget::Charge charge_;
  Bytes front_;
  Input end_ = Input::open;
};

}  // namespace pvisor
