#pragma once

#include <vector>

#include "pvisor/base/address.hpp"
#include "pvisor/event/reactor.hpp"

namespace pvisor {

/// The addresses of the host's interfaces now. Throws if they can't be listed.
std::vector<IpAddress> list_own_addresses();

/// The same, kept current as VPNs and networks come and go.
class OwnAddresses {
 public:
  explicit OwnAddresses(Reactor& reactor);

  /// Null while they can't be listed. No address can be judged then.
  const std::vector<IpAddress>* get();

 private:
  Watch changes_;
  std::optional<std::vector<IpAddress>> addresses_;
};

}  // namespace pvisor
