#pragma once

#include "socket_table.hpp"

/// Under the broker a UDP socket is one end of a Unix packet pair, whose other end is the run's resolver. The
/// kernel ignores the destination of what is sent on it. These calls keep up the appearance of UDP.
namespace pvisor::broker::datagrams {

Result connect(Socket& socket, const SocketAddress& address);
/// What getsockname says.
SocketAddress own_address(const Socket& socket);
/// recvfrom or recvmsg, with the sender that the workload expects.
void receive(const Call& call, const Socket& socket, const Strings& nameservers, WaitingRoom& waiting_room);

}  // namespace pvisor::broker::datagrams
