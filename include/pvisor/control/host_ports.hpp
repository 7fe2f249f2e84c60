#pragma once

#include <cstdint>
#include <set>

namespace pvisor::control {

/// The ports on which a rule names the host's loopback. Port 0 stands for all.
struct HostPorts {
  std::set<std::uint16_t> tcp;
  std::set<std::uint16_t> udp;

  bool reach_tcp(std::uint16_t port) const { return tcp.contains(0) || tcp.contains(port); }
  bool reach_udp(std::uint16_t port) const { return udp.contains(0) || udp.contains(port); }
};

}  // namespace pvisor::control
