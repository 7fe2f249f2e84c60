#pragma once

#include "pvisor/launcher/run/session.hpp"

/// What the launcher makes for the engine, for a guest's traffic to come in by.
namespace pvisor::launcher {

/// Starts the session under the explicit proxy, and returns the proxy's port.
std::uint16_t start_with_proxy(Run& session);
/// Gives the engine a tun device and, after it, the DNS sockets if there are any.
void attach_tun(Run& session, Message& carrier);
/// Makes those in the network namespace of another process.
Message make_tun_in(Reactor& reactor, pid_t process, std::uint16_t mtu);

}  // namespace pvisor::launcher
