#pragma once

#include <list>

#include "pvisor/engine/dispatch/dispatcher.hpp"

namespace pvisor::engine {

/// UDP between one guest socket and one destination. It ends after a time without traffic. A refused one
/// lingers a moment, so that a client's retries count as one denial.
class DatagramSession final : FlowTable::Member {
 public:
  struct Guest {
    std::function<void(Bytes)> deliver;
    /// Tells the guest that the destination is closed to it.
    Callback refuse;
    Source source = 0;
  };

  DatagramSession(FlowContext& context, Dispatcher& dispatcher, const Endpoint& destination, Guest guest,
                  Callback leave);

  void send(Bytes datagram);
  /// By the policy, as against a failure that may pass.
  bool is_denied() const { return is_denied_; }

 private:
  static constexpr std::size_t most_queued = 64;

  void on_dialled(Dialled dialled);
  void on_workload_exit() override;
  void flush();
  bool try_send(Bytes datagram);
  void receive();
  void expire_when_idle();
  void end();

  FlowContext& context_;
  Guest guest_;
  Callback leave_;
  Pending dial_;
  std::unique_ptr<Upstream> upstream_;
  std::list<ByteString> queue_;  // While dialling or being paced.
  Budget::Charge charge_;
  bool refused_ = false;
  bool is_denied_ = false;

  Instant last_active_ = Clock::now();
  Timer expiry_;
};

}  // namespace pvisor::engine
