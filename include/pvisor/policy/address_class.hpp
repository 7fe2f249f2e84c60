#pragma once

#include <span>

#include "pvisor/base/address.hpp"

namespace pvisor::policy {

struct Subnet {
  IpAddress base;
  unsigned prefix = 0;

  bool contains(IpAddress address) const {
    return address.is_v4() == base.is_v4() && address.masked(prefix) == base;
  }
  auto operator<=>(const Subnet&) const = default;
};

/// Where a guest's synthetic addresses come from, and a fake-IP resolver's aliases: 198.18.0.0/15.
constexpr Subnet synthetic_range{IpAddress(0xc6120000), 15};

enum class AddressClass { forbidden, private_, public_ };

/// The IPv4 address that a NAT64 or 6to4 address stands for; any other address as it is.
IpAddress judged_as(IpAddress address);
/// `own` are the addresses of the host's interfaces.
AddressClass classify(IpAddress address, std::span<const IpAddress> own);

}  // namespace pvisor::policy
