#pragma once

#include <sys/types.h>

#include <deque>

#include "pvisor/base/bytes.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/os/fd.hpp"

/// SCM_RIGHTS on a Unix socket. Each returns what sendmsg or recvmsg does.
namespace pvisor {

constexpr std::size_t most_descriptors = 16;  ///< In one message.

/// For a message that came without one that it should carry.
inline Error lost_descriptor() {
  return failure("a descriptor was lost on its way").with_remedy("check `ulimit -n`");
}

/// `key` is a sixth argument, which the kernel ignores and a seccomp filter may ask for.
ssize_t send_with_descriptors(int socket, Bytes data, std::span<const Fd> descriptors, std::uint64_t key = 0);
/// Appends to `descriptors` those that came.
ssize_t receive_with_descriptors(int socket, MutableBytes into, std::deque<Fd>& descriptors);

}  // namespace pvisor
