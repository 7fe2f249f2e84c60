#include "pvisor/event/own_addresses.hpp"

#include <ifaddrs.h>
#include <linux/rtnetlink.h>

#include <memory>

#include "pvisor/base/error.hpp"

namespace pvisor {

std::vector<IpAddress> list_own_addresses() {
  ifaddrs* first = nullptr;
  check(getifaddrs(&first), "list the host's addresses");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  std::vector<IpAddress> addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const auto endpoint = entry->ifa_addr != nullptr ? endpoint_of(entry->ifa_addr) : std::nullopt;
    if (endpoint) addresses.push_back(endpoint->address);
  }
  return addresses;
}

OwnAddresses::OwnAddresses(Reactor& reactor) {
  constexpr auto action = "follow the host's addresses";
  Fd socket(check(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE), action));
  const sockaddr_nl groups{.nl_family = AF_NETLINK, .nl_groups = RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR};
  check(bind(socket.get(), reinterpret_cast<const sockaddr*>(&groups), sizeof groups), action);
  changes_ = Watch(reactor, std::move(socket));
  changes_.whenever_readable([this] {
    while (recv(changes_.fd(), nullptr, 0, MSG_TRUNC) > 0) {
    }
    addresses_.reset();
  });
}

const std::vector<IpAddress>* OwnAddresses::get() {
  try {
    if (!addresses_) addresses_ = list_own_addresses();
    return &*addresses_;
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace pvisor
