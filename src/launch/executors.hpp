#pragma once

#include "job.hpp"
#include "session.hpp"

/// Each takes a session from its start to its end. `job` has what all of them share.
namespace pvisor::launch {

void run_on_host(Session& session, Job job);
void run_in_vm(Session& session, Job job);
void run_in_container(Session& session, Job job);

/// Starts the session under the explicit proxy, and returns the proxy's port.
std::uint16_t start_with_proxy(Session& session);
/// Gives the engine a tun device and, after it, the DNS sockets if there are any.
void attach_tun(Session& session, Message& carrier);
/// Makes those in the network namespace of another process.
Message make_tun_in(Reactor& reactor, pid_t process, std::uint16_t mtu);

}  // namespace pvisor::launch
