#pragma once

#include <vector>

#include "pvisor/base/address.hpp"

namespace pvisor {

/// The addresses of the host's interfaces, and the IPv6 prefixes that are on-link for it. An IPv6 LAN has
/// global addresses, so only this tells it from the internet. Throws if they can't be listed.
std::vector<Subnet> list_local_subnets();

}  // namespace pvisor
