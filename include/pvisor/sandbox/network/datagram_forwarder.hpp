#pragma once

#include <list>
#include <map>

#include "pvisor/base/address.hpp"
#include "pvisor/event/reactor.hpp"

namespace pvisor::sandbox {

/// Leads UDP ports of the workload's loopback to the same ports of the router, which stands for the host's
/// loopback.
class DatagramForwarder {
 public:
  explicit DatagramForwarder(Reactor& reactor) : reactor_(reactor) {}

  /// Does nothing if the port is taken.
  void add(std::uint16_t port);
  /// For when the workload has exited.
  void pass_waiting();

 private:
  struct Client {
    Watch socket;  // To the router.
    Instant last_used;
  };
  struct Port {
    Watch socket;
    std::uint16_t number;
    std::map<Endpoint, Client> clients;
  };

  /// False if nothing was waiting.
  bool pass_out(Port& port);

  Reactor& reactor_;
  std::list<Port> ports_;
};

}  // namespace pvisor::sandbox
