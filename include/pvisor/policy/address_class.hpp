#pragma once

#include <span>

#include "pvisor/base/address.hpp"

namespace pvisor::policy {

/// Where a guest's synthetic addresses come from, and a fake-IP resolver's aliases: 198.18.0.0/15.
constexpr Subnet synthetic_range{IpAddress(0xc6120000), 15};

enum class AddressClass { forbidden, private_, public_ };

/// The IPv4 address that a NAT64 or 6to4 address stands for; any other address as it is.
IpAddress judged_as(IpAddress address);
/// `local` are the host's own addresses, and the IPv6 prefixes that are on-link for it.
AddressClass classify(IpAddress address, std::span<const Subnet> local);

}  // namespace pvisor::policy
