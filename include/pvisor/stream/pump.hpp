#pragma once

#include <optional>

#include "pvisor/stream/stream.hpp"

namespace pvisor {

/// Moves bytes both ways between two streams, and passes on a half-close or a reset as such, after the data
/// that came before it. Neither is read while the other has no room.
///
/// `inside` is the workload's end. The pump waits for it without limit, since a paused VM must lose nothing.
/// Once it has gone, the pump waits for `outside` only as long as bytes keep arriving there.
class Pump {
 public:
  enum class Outcome {
    closed,
    reset,    ///< By the inside.
    broken,   ///< The outside failed.
    refused,  ///< By the observer.
    stalled,  ///< The outside stopped taking what the inside had left for it.
  };

  class Observer {
   public:
    /// Each byte is shown once, before it is passed on. False ends the flow.
    virtual bool on_outbound(Bytes /*data*/) { return true; }
    virtual void on_inbound(Bytes /*data*/) {}
    /// Both streams are closed. This is the last call, and must not destroy the pump.
    virtual void on_ended(Outcome outcome) = 0;

   protected:
    ~Observer() = default;
  };

  Pump(Reactor& reactor, Stream& inside, Stream& outside, Observer& observer, Duration patience);
  Pump(const Pump&) = delete;
  ~Pump();

  /// Moves what can be moved. After the first call, the streams see to the rest.
  void advance();
  /// Nobody inside reads any more, although what was sent may still be coming.
  void workload_exited();
  /// Ends the flow now, whatever is undelivered.
  void close(bool reset);
  /// Stops, and leaves both streams open for another pump.
  void release();

  bool has_ended() const { return ended_; }
  /// At least this much of what the inside sent has not arrived.
  std::size_t undelivered();

 private:
  struct Direction {
    Stream& from;
    Stream& to;
    std::size_t shown = 0;  // To the observer, and not yet taken.
    std::uint64_t moved = 0;
    std::uint64_t discarded = 0;
    bool finished = false;
  };

  bool inside_is_gone() const { return exited_ || inside_.peer_closed(); }
  void move(Direction& direction, bool discarding);
  bool show(Direction& direction, const Received& data);
  void settle();
  void wait_for_delivery();
  void end(Outcome outcome, bool reset_outside, bool reset_inside);

  Stream& inside_;
  Stream& outside_;
  Observer& observer_;
  Direction outbound_{inside_, outside_};
  Direction inbound_{outside_, inside_};
  bool exited_ = false;
  bool ended_ = false;
  bool advancing_ = false;
  bool advance_again_ = false;

  Duration patience_;
  Duration poll_interval_{};
  Timer poll_;
  std::optional<std::uint64_t> delivered_;  // At the last poll since the inside went.
  Instant last_progress_;
  std::size_t lost_ = 0;
};

}  // namespace pvisor
