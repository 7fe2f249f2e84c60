#include "pvisor/sandbox/interfaces.hpp"

#include <fcntl.h>
#include <linux/if_tun.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <net/route.h>
#include <sys/ioctl.h>

#include "pvisor/base/error.hpp"
#include "pvisor/base/sockets.hpp"
#include "pvisor/base/text.hpp"

namespace pvisor::sandbox {
namespace {

class Interface {
 public:
  explicit Interface(const std::string& name)
      : socket_(check(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket")) {
    name.copy(request.ifr_name, IFNAMSIZ - 1);
  }

  void apply(unsigned long setting, void* argument = nullptr) {
    // The route is there already if we have been this guest's network before.
    if (ioctl(socket_.get(), setting, argument != nullptr ? argument : &request) < 0 && errno != EEXIST)
      check(-1, "set up the interface {}", request.ifr_name);
  }
  void bring_up() {
    apply(SIOCGIFFLAGS);
    request.ifr_flags |= IFF_UP;
    apply(SIOCSIFFLAGS);
  }

  ifreq request{};

 private:
  Fd socket_;
};

sockaddr plain(IpAddress address) { return *SocketAddress({address}).get(); }

/// By netlink, since the ioctl for this is the host's root's alone.
void set_queue_length(const std::string& name, std::uint32_t packets) {
  const struct {
    nlmsghdr header;
    ifinfomsg interface;
    rtattr attribute;
    std::uint32_t value;
  } request{{sizeof request, RTM_SETLINK, NLM_F_REQUEST},
            {.ifi_index = static_cast<int>(if_nametoindex(name.c_str()))},
            {RTA_LENGTH(sizeof packets), IFLA_TXQLEN},
            packets};
  const Fd link(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
  check(send(link.get(), &request, sizeof request, 0), "lengthen the queue of {}", name);
}

Fd listen_on_all(int type) {
  Fd socket = listen_on({IpAddress(), guest_network::dns_port}, type);
  if (!socket) socket = listen_on({IpAddress(0), guest_network::dns_port}, type);  // A kernel without IPv6.
  check(socket.get(), "listen for DNS on the guest's loopback");
  return socket;
}

}  // namespace

void bring_up_loopback() { Interface("lo").bring_up(); }

void configure_guest_interface(const std::string& name, std::uint16_t mtu) {
  // Only to save packets: the router drops IPv6 whether this works or not.
  if (const Fd setting(
          open(fmt::format("/proc/sys/net/ipv6/conf/{}/disable_ipv6", name).c_str(), O_WRONLY | O_CLOEXEC));
      setting) {
    write_all(setting.get(), "1");
  }
  Interface interface(name);
  interface.request.ifr_mtu = mtu;
  interface.apply(SIOCSIFMTU);
  interface.request.ifr_addr = plain(guest_network::guest);
  interface.apply(SIOCSIFADDR);
  interface.request.ifr_netmask = plain(guest_network::netmask);
  interface.apply(SIOCSIFNETMASK);
  interface.bring_up();
  rtentry route{.rt_dst = plain(IpAddress(0)),
                .rt_gateway = plain(guest_network::router),
                .rt_genmask = plain(IpAddress(0)),
                .rt_flags = RTF_UP | RTF_GATEWAY};
  interface.apply(SIOCADDRT, &route);
}

Fd make_tun(std::uint16_t mtu) {
  const std::string name = "pvisor0";
  const std::string routes = read_file("/proc/self/net/route");
  for (const std::string_view route : split(routes, "\n")) {
    if (!route.starts_with("Iface") && !route.starts_with(name))
      fail("it has a network already; start its container with --network none");
  }
  Fd device(check(open("/dev/net/tun", O_RDWR | O_CLOEXEC), "open /dev/net/tun"));
  Interface interface(name);
  interface.request.ifr_flags = IFF_TUN | IFF_NO_PI | IFF_VNET_HDR;
  check(ioctl(device.get(), TUNSETIFF, &interface.request), "make a tun device");
  check(ioctl(device.get(), TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4), "turn on the tun device's offloads");
  // Closing a device that is not persistent blocks for tens of milliseconds, and with it every run in the
  // engine.
  check(ioctl(device.get(), TUNSETPERSIST, 1), "make the tun device persistent");
  set_queue_length(name, 16384);  // Past the usual 500, a burst from many flows would be dropped.
  configure_guest_interface(name, mtu);
  return device;
}

std::vector<Fd> listen_for_dns() {
  std::vector<Fd> sockets;
  for (const int type : {SOCK_DGRAM, SOCK_STREAM}) sockets.push_back(listen_on_all(type));
  return sockets;
}

}  // namespace pvisor::sandbox
