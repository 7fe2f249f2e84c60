#pragma once

#include <functional>
#include <memory>

#include "pvisor/engine/egress/egress.hpp"
#include "pvisor/engine/stack/link.hpp"

namespace pvisor::engine {

/// The other end of a guest's link. It forwards no packet: it ends TCP and UDP, answers DNS, and refuses the
/// rest.
class NetworkStack {
 public:
  struct Options {
    std::uint16_t mtu = guest_network::largest_mtu;
    /// Shown every packet, each way, in two pieces.
    std::function<void(Bytes, Bytes)> capture;
    Callback on_hang_up = [] {};
  };

  NetworkStack(Egress& egress, std::unique_ptr<Link> link, Options options);
  ~NetworkStack();

  /// The workload has exited. Takes in what it sent last, and opens no more flows.
  void wind_down();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace pvisor::engine
