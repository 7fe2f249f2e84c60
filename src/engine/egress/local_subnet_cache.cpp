#include "pvisor/engine/egress/local_subnet_cache.hpp"

#include <linux/rtnetlink.h>

#include "pvisor/base/error.hpp"
#include "pvisor/os/local_subnets.hpp"

namespace pvisor::engine {

LocalSubnetCache::LocalSubnetCache(Reactor& reactor) {
  constexpr auto action = "follow the host's addresses";
  Fd socket(check(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE), action));
  const sockaddr_nl groups{.nl_family = AF_NETLINK,
                           .nl_groups = RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR | RTMGRP_IPV6_ROUTE};
  check(bind(socket.get(), reinterpret_cast<const sockaddr*>(&groups), sizeof groups), action);
  changes_ = Watch(reactor, std::move(socket));
  changes_.whenever_readable([this] {
    while (recv(changes_.fd(), nullptr, 0, MSG_TRUNC) > 0) continue;
    subnets_.reset();
  });
}

const std::vector<Subnet>* LocalSubnetCache::get() try {
  if (!subnets_) subnets_ = list_local_subnets();
  return &*subnets_;
} catch (const Error&) {
  return nullptr;
}

}  // namespace pvisor::engine
