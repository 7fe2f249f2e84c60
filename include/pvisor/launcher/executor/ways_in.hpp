#pragma once

#include "pvisor/launcher/run/session.hpp"

/// What the launcher makes for the engine, for a guest's traffic to come in by.
namespace pvisor::launch {

/// Starts the session under the explicit proxy, and returns the proxy's port.
std::uint16_t start_with_proxy(Session& session);
/// Gives the engine a tun device and, after it, the DNS sockets if there are any.
void attach_tun(Session& session, Message& carrier);
/// Makes those in the network namespace of another process.
Message make_tun_in(Reactor& reactor, pid_t process, std::uint16_t mtu);

}  // namespace pvisor::launch
