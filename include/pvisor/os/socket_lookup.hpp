#pragma once

#include <sys/types.h>

#include <set>
#include <vector>

#include "pvisor/base/address.hpp"

/// What the kernel says of the sockets in our network namespace, which it knows by their inodes.
namespace pvisor {

/// The listeners that a TCP connection to `endpoint` might reach.
std::vector<ino_t> tcp_listeners_at(const Endpoint& endpoint);
/// The Unix sockets of type SOCK_SEQPACKET.
std::set<ino_t> unix_packet_sockets();
/// `name` is written with "@" for each NUL.
std::vector<ino_t> abstract_listeners_at(std::string_view name);

}  // namespace pvisor
