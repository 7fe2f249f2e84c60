#pragma once

#include "socket_table.hpp"

/// Under the broker a UDP socket is one end of a Unix packet pair, whose other end is the run's resolver. The
/// kernel ignores the destination of what is sent on it. These calls keep up the appearance of UDP.
namespace pvisor::sandbox::datagrams {

Result connect(BrokeredSocket& socket, const SocketAddress& address);
/// What getsockname says.
SocketAddress own_address(const BrokeredSocket& socket);
/// recvfrom or recvmsg, with the sender that the workload expects.
void receive(const SystemCall& call, const BrokeredSocket& socket, const Strings& nameservers,
             BlockedCalls& blocked_calls);

}  // namespace pvisor::sandbox::datagrams
