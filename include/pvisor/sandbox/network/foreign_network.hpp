#pragma once

#include <sys/types.h>

#include "pvisor/base/address.hpp"
#include "pvisor/os/fd.hpp"

namespace pvisor::sandbox {

/// Makes sockets in the network namespace of another process. A child of ours stays in there to do it, since
/// there is no way back from that process's user namespace.
class ForeignNetwork {
 public:
  explicit ForeignNetwork(pid_t process);

  /// As the function of that name.
  Fd start_connecting(const Endpoint& remote) const;

 private:
  Fd child_;
};

}  // namespace pvisor::sandbox
