#pragma once

#include "pvisor/base/address.hpp"
#include "pvisor/event/reactor.hpp"

namespace pvisor::engine {

/// `list_local_subnets`, kept current as VPNs and networks come and go.
class LocalSubnetCache {
 public:
  explicit LocalSubnetCache(Reactor& reactor);

  /// Null while they can't be listed. No address can be judged then.
  const std::vector<Subnet>* get();

 private:
  Watch changes_;
  std::optional<std::vector<Subnet>> subnets_;
};

}  // namespace pvisor::engine
