#pragma once

#include <memory>
#include <vector>

#include "pvisor/engine/flow/upstream.hpp"
#include "pvisor/stream/budget.hpp"
#include "pvisor/stream/progress.hpp"

namespace pvisor::engine {

/// Moves one TCP flow's bytes between a guest and its upstream, and passes on a half-close or a reset as
/// such, after the data that came before it.
///
/// The guest's side tells the relay what happened, any number of times, and then calls `advance`.
class Relay {
 public:
  /// The guest's end of the flow: a connection in lwIP, or a kernel socket.
  class Guest {
   public:
    /// How much it can take now. After returning 0 it must call `advance` when that changes.
    virtual std::size_t room() = 0;
    /// If it is the `last`, `deliver_end` follows at once.
    virtual void deliver(Block block, std::size_t size, bool last) = 0;
    virtual void deliver_end() = 0;
    /// Whether all that was delivered has arrived.
    virtual bool caught_up() = 0;
    /// The relay has done what it can for now; `backlog` may have changed.
    virtual void on_advanced() = 0;
    /// The flow is over. This is the last call.
    virtual void on_ended(bool reset) = 0;

   protected:
    ~Guest() = default;
  };

  Relay(std::unique_ptr<Upstream> upstream, Guest& guest);

  /// `data` must stay valid until the next `advance`. Only what the upstream can't take by then is copied.
  void from_guest(Bytes data);
  void guest_finished() { guest_finished_ = true; }
  void guest_reset() { guest_reset_ = true; }
  /// Nothing more will come from the guest, or reach it.
  void guest_vanished();
  void advance();

  /// What the guest has sent and the upstream has not yet taken.
  std::size_t backlog() const { return backlog_.size(); }

 private:
  bool guest_gone() const { return guest_reset_ || (exited_ && guest_finished_); }
  void push();
  void await_data();
  void pull();
  void upstream_broke(int error);
  void settle();
  void poll_later();
  void end(bool reset_upstream, bool reset_guest);

  std::unique_ptr<Upstream> upstream_;
  Guest& guest_;
  std::unique_ptr<Inspector> inspector_;
  std::vector<Bytes> borrowed_;
  ByteQueue backlog_;
  Budget::Charge charge_;

  bool guest_finished_ = false;
  bool guest_reset_ = false;
  bool exited_ = false;
  bool refused_ = false;
  bool awaiting_room_ = true;       // In the guest.
  bool awaiting_upstream_ = false;  // For it to take more.
  bool in_bulk_ = false;            // The last read was large, so the next may be.
  bool upstream_read_out_ = false;
  int upstream_error_ = 0;
  bool ended_ = false;

  std::uint64_t taken_ = 0;  // From the guest.
  std::uint64_t discarded_ = 0;
  Progress progress_;
  Duration poll_interval_{};
  Timer poll_;
};

}  // namespace pvisor::engine
