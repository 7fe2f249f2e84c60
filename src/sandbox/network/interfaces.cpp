#include "pvisor/sandbox/network/interfaces.hpp"

#include <fcntl.h>
#include <linux/if_tun.h>
#include <linux/pkt_sched.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include <bit>

#include "pvisor/base/error.hpp"
#include "pvisor/base/text.hpp"
#include "pvisor/os/netlink.hpp"
#include "pvisor/os/sockets.hpp"

namespace pvisor::sandbox {
namespace {

constexpr std::uint16_t create_or_replace =
    NLM_F_CREATE | NLM_F_REPLACE;  // We may have been this guest's network before.

int index_of(const std::string& name) {
  const auto index = static_cast<int>(if_nametoindex(name.c_str()));
  return check(index == 0 ? -1 : index, "find the interface {}", name);
}

NetlinkMessage link_up(int index) {
  return NetlinkMessage(ifinfomsg{.ifi_index = index, .ifi_flags = IFF_UP, .ifi_change = IFF_UP});
}

/// The link is not a path to probe or to pace packets for, whatever congestion control the host prefers.
NetlinkMessage default_route() {
  NetlinkMessage metrics;
  metrics.add(RTAX_CC_ALGO, as_bytes("reno"));
  NetlinkMessage route(rtmsg{.rtm_family = AF_INET,
                             .rtm_table = RT_TABLE_MAIN,
                             .rtm_protocol = RTPROT_BOOT,
                             .rtm_type = RTN_UNICAST});
  return route.add(RTA_GATEWAY, guest_network::router.bytes()).add(RTA_METRICS, metrics.bytes());
}

/// Packets wait in the device's own ring. Past its usual 500, a burst from many flows would be dropped.
void queue_in_device(int index) {
  check(change_network(RTM_SETLINK, 0, NetlinkMessage(ifinfomsg{.ifi_index = index}).add(IFLA_TXQLEN, 16384)),
        "lengthen the tun device's queue");
  // Only to save time, so a kernel without traffic control may refuse it.
  change_network(RTM_NEWQDISC, create_or_replace,
                 NetlinkMessage(tcmsg{.tcm_ifindex = index, .tcm_parent = TC_H_ROOT})
                     .add(TCA_KIND, as_bytes("noqueue")));
}

Fd listen_on_all(int type) {
  Fd socket = listen_on({IpAddress(), guest_network::dns_port}, type);
  if (!socket) socket = listen_on({IpAddress(0), guest_network::dns_port}, type);  // A kernel without IPv6.
  check(socket.get(), "listen for DNS on the guest's loopback");
  return socket;
}

}  // namespace

void bring_up_loopback() {
  check(change_network(RTM_SETLINK, 0, link_up(index_of("lo"))), "bring up loopback");
}

void configure_guest_interface(const std::string& name, std::uint16_t mtu) {
  // Only to save packets: the router drops IPv6 whether this works or not.
  if (const Fd setting(
          open(fmt::format("/proc/sys/net/ipv6/conf/{}/disable_ipv6", name).c_str(), O_WRONLY | O_CLOEXEC));
      setting) {
    write_all(setting.get(), "1");
  }
  const int index = index_of(name);
  check(change_network(RTM_SETLINK, 0, link_up(index).add(IFLA_MTU, mtu)), "bring up {}", name);
  const ifaddrmsg address{
      .ifa_family = AF_INET,
      .ifa_prefixlen = static_cast<std::uint8_t>(std::popcount(guest_network::netmask.v4())),
      .ifa_index = static_cast<std::uint32_t>(index)};
  const IpAddress broadcast(guest_network::guest.v4() | ~guest_network::netmask.v4());
  check(change_network(RTM_NEWADDR, create_or_replace,
                       NetlinkMessage(address)
                           .add(IFA_LOCAL, guest_network::guest.bytes())
                           .add(IFA_BROADCAST, broadcast.bytes())),
        "give {} its address", name);
  check(change_network(RTM_NEWROUTE, create_or_replace, default_route()), "give {} its route", name);
}

Fd make_tun(std::uint16_t mtu) {
  const std::string name = "pvisor0";
  const std::string routes = read_file("/proc/self/net/route");
  for (const std::string_view route : split(routes, "\n")) {
    if (!route.starts_with("Iface") && !route.starts_with(name))
      throw failure("it has a network already").with_remedy("start its container with --network none");
  }
  Fd device(check(open("/dev/net/tun", O_RDWR | O_CLOEXEC), "open /dev/net/tun"));
  ifreq request{.ifr_ifru = {.ifru_flags = IFF_TUN | IFF_NO_PI | IFF_VNET_HDR}};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  check(ioctl(device.get(), TUNSETIFF, &request), "make a tun device");
  check(ioctl(device.get(), TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4), "turn on the tun device's offloads");
  // Closing a device that is not persistent blocks for tens of milliseconds, and would delay the run's end.
  check(ioctl(device.get(), TUNSETPERSIST, 1), "make the tun device persistent");
  queue_in_device(index_of(name));
  configure_guest_interface(name, mtu);
  return device;
}

std::vector<Fd> listen_for_dns() {
  std::vector<Fd> sockets;
  for (const int type : {SOCK_DGRAM, SOCK_STREAM}) sockets.push_back(listen_on_all(type));
  return sockets;
}

}  // namespace pvisor::sandbox
