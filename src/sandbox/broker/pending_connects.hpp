#pragma once

#include "pvisor/sandbox/supervisor/blocked_calls.hpp"

namespace pvisor::sandbox {

/// Keeps a workload's socket truly connecting while the engine dials, so that poll and epoll behave, and then
/// joins it to a socket for the engine.
///
/// The socket is aimed at a listener whose queue is full, which drops its SYN. Later a second socket connects
/// to it from that same address, and TCP's simultaneous open joins the two. No port ever accepts a stranger.
class PendingConnects {
 public:
  PendingConnects();

  /// `ticket` chooses among the loopback addresses, so that TIME_WAIT never uses up the ports.
  Result park(int socket, int family, std::uint32_t ticket) const;
  /// The other end, or nothing if the socket is no longer waiting.
  Fd join(int socket, std::uint32_t ticket) const;

 private:
  Endpoint place(std::uint32_t ticket) const { return {IpAddress(0x7f800001 + ticket % 0x7f0000), port_}; }

  Fd listener_;
  Fd filler_;
  std::uint16_t port_ = 0;
};

/// A socket that can use no interface but loopback, whatever it is bound or connected to. Only a
/// capability that the workload lacks could undo that.
Fd make_loopback_socket(int family, int type);

}  // namespace pvisor::sandbox
