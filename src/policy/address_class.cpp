#include "pvisor/policy/address_class.hpp"

#include <vector>

#include "pvisor/base/text.hpp"

namespace pvisor::policy {
namespace {

Subnet network(std::string_view base, unsigned prefix) { return {*IpAddress::parse(base), prefix}; }

bool any_contains(std::span<const Subnet> networks, IpAddress address) {
  return std::any_of(networks.begin(), networks.end(),
                     [&](const Subnet& one) { return one.contains(address); });
}

}  // namespace

IpAddress judged_as(IpAddress address) {
  static const Subnet nat64 = network("64:ff9b::", 96);
  static const Subnet six_to_four = network("2002::", 16);
  if (nat64.contains(address)) return *IpAddress::from_bytes(address.bytes().last(4));
  if (six_to_four.contains(address)) return *IpAddress::from_bytes(address.bytes().subspan(2, 4));
  return address;
}

AddressClass classify(IpAddress address, std::span<const Subnet> local) {
  static const std::vector<Subnet> forbidden{
      network("0.0.0.0", 8),  // Linux reads it as the host itself.
      network("169.254.0.0", 16), network("192.0.0.0", 24), network("192.0.2.0", 24), synthetic_range,
      network("224.0.0.0", 4), network("255.255.255.255", 32), network("2001:db8::", 32),
      // The platform endpoints of Azure, Alibaba Cloud and AWS that lie outside link-local.
      network("168.63.129.16", 32), network("100.100.100.200", 32), network("fd00:ec2::", 32)};
  static const std::vector<Subnet> always_private{
      network("127.0.0.0", 8), network("10.0.0.0", 8), network("172.16.0.0", 12), network("192.168.0.0", 16),
      network("100.64.0.0", 10), network("::1", 128), network("fc00::", 7),
      // Reserved, and never routed on the internet, but mirrors and clusters use them.
      network("198.51.100.0", 24), network("203.0.113.0", 24), network("240.0.0.0", 4)};
  static const Subnet global_v6 = network("2000::", 3);

  const IpAddress judged = judged_as(address);
  if (any_contains(forbidden, judged)) return AddressClass::forbidden;
  if (any_contains(always_private, judged)) return AddressClass::private_;
  if (!judged.is_v4() && !global_v6.contains(judged)) return AddressClass::forbidden;
  return any_contains(local, address) || any_contains(local, judged) ? AddressClass::private_
                                                                     : AddressClass::public_;
}

}  // namespace pvisor::policy
