#pragma once

#include <functional>
#include <memory>

#include "pvisor/engine/dispatch/dispatcher.hpp"
#include "pvisor/engine/link/link.hpp"

namespace pvisor::engine {

/// The other end of a guest's link. It forwards no packet: it ends TCP and UDP, answers DNS, and refuses the
/// rest.
class NetworkStack {
 public:
  struct Options {
    std::uint16_t mtu = guest_network::largest_mtu;
    /// Shown every packet, each way, in two pieces.
    std::function<void(Bytes, Bytes)> capture;
    std::function<void(bool)> on_hang_up = [](bool /*broke*/) {};
  };

  NetworkStack(FlowContext& context, Dispatcher& dispatcher, Nameserver& nameserver,
               std::unique_ptr<Link> link, Options options);
  ~NetworkStack();

  /// The workload has exited. Takes in what it sent last, and opens no more flows.
  void workload_exited();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace pvisor::engine
