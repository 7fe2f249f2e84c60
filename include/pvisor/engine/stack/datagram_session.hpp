#pragma once

#include <list>

#include "pvisor/engine/egress/egress.hpp"

namespace pvisor::engine {

/// UDP between one guest socket and one destination. It ends after a time without traffic. A refused one
/// lingers a moment, so that a client's retries count as one denial.
class DatagramSession {
 public:
  struct Guest {
    std::function<void(Bytes)> deliver;
    /// Tells the guest that the destination is closed to it.
    Callback refuse;
  };

  DatagramSession(Egress& egress, const Endpoint& destination, Guest guest, Callback leave);

  void send(Bytes datagram);

 private:
  static constexpr std::size_t most_queued = 64;

  void on_opened(Opened opened);
  void flush();
  bool try_send(Bytes datagram);
  void receive();
  void expire_when_idle();
  void end();

  Egress& egress_;
  Guest guest_;
  Callback leave_;
  Pending dial_;
  std::unique_ptr<Upstream> upstream_;
  std::list<ByteString> queue_;  // While dialling or being paced.
  Budget::Charge charge_;
  bool refused_ = false;
  bool exited_ = false;
  Instant last_active_ = Clock::now();
  Timer expiry_;
};

}  // namespace pvisor::engine
