#pragma once

#include <sys/types.h>

#include <vector>

#include "pvisor/base/address.hpp"

/// Who listens in our network namespace, as the inodes of their sockets.
namespace pvisor::sandbox {

/// Those that a TCP connection to `endpoint` might reach.
std::vector<ino_t> tcp_listeners_at(const Endpoint& endpoint);
/// `name` is written with "@" for each NUL.
std::vector<ino_t> abstract_listeners_at(std::string_view name);

}  // namespace pvisor::sandbox
