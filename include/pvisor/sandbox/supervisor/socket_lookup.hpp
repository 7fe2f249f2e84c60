#pragma once

#include <sys/types.h>

#include <vector>

#include "pvisor/base/address.hpp"

/// What the kernel says of the sockets in our network namespace, which it knows by their inodes.
namespace pvisor::sandbox {

/// The listeners that a TCP connection to `endpoint` might reach.
std::vector<ino_t> tcp_listeners_at(const Endpoint& endpoint);
/// Whether it is a Unix socket of type SOCK_SEQPACKET.
bool is_unix_packet_socket(ino_t inode);
/// `name` is written with "@" for each NUL.
std::vector<ino_t> abstract_listeners_at(std::string_view name);

}  // namespace pvisor::sandbox
