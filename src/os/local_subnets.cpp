#include "pvisor/os/local_subnets.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netpacket/packet.h>

#include <bit>
#include <memory>
#include <set>

#include "pvisor/base/error.hpp"
#include "pvisor/os/netlink.hpp"

namespace pvisor {
namespace {

/// A wider route stands for the whole internet, as ::/0 and 2000::/3 do.
constexpr unsigned widest_on_link_prefix = 8;

unsigned prefix_of(IpAddress netmask) {
  unsigned bits = 0;
  for (const std::uint8_t byte : netmask.bytes()) bits += static_cast<unsigned>(std::popcount(byte));
  return bits;
}

/// With DHCPv6 an address has no prefix, and only a route says what is on-link. A tunnel's routes have no
/// gateway either, but lead anywhere, so only `shared_links` count.
void add_on_link_routes(const std::set<int>& shared_links, std::vector<Subnet>& subnets) {
  const auto visit = [&](Bytes reply) {
    const auto route = from_bytes<rtmsg>(reply);
    const auto attribute = [&](std::uint16_t type) { return netlink_attribute(reply, sizeof route, type); };
    const auto base = IpAddress::from_bytes(attribute(RTA_DST));
    if (route.rtm_family == AF_INET6 && route.rtm_type == RTN_UNICAST && base &&
        route.rtm_dst_len >= widest_on_link_prefix && attribute(RTA_GATEWAY).empty() &&
        shared_links.contains(from_bytes<int>(attribute(RTA_OIF))))
      subnets.push_back({*base, route.rtm_dst_len});
  };
  check(netlink_request(NETLINK_ROUTE, RTM_GETROUTE, NLM_F_DUMP,
                        NetlinkMessage(rtmsg{.rtm_family = AF_INET6}), visit),
        "list the host's routes");
}

}  // namespace

std::vector<Subnet> list_local_subnets() {
  ifaddrs* first = nullptr;
  check(getifaddrs(&first), "list the host's addresses");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  std::vector<Subnet> subnets;
  std::set<int> shared_links;
  bool has_ipv6 = false;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr) continue;
    if (entry->ifa_addr->sa_family == AF_PACKET && (entry->ifa_flags & IFF_BROADCAST) != 0)
      shared_links.insert(reinterpret_cast<const sockaddr_ll*>(entry->ifa_addr)->sll_ifindex);
    const auto own = endpoint_of(entry->ifa_addr);
    if (!own) continue;
    has_ipv6 |= !own->address.is_v4();
    unsigned prefix = own->address.is_v4() ? 0 : prefix_of(endpoint_of(entry->ifa_netmask).value().address);
    if (prefix < widest_on_link_prefix) prefix = own->address.bits();
    subnets.push_back({own->address.masked(prefix), prefix});
  }
  if (has_ipv6) add_on_link_routes(shared_links, subnets);
  return subnets;
}

}  // namespace pvisor
