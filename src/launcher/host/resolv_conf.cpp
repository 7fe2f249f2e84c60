// glibc reads resolv.conf for us, so that pvisor sees the same servers as the caller's other programs. It has
// no public way to list IPv6 servers, so this file reads them from its private state.

#include <net/if.h>
#include <resolv.h>

#include "pvisor/base/error.hpp"
#include "pvisor/launcher/host/host_network.hpp"

static_assert(__GLIBC__ == 2 && __RES == 19991006, "check where this C library keeps IPv6 name servers");

namespace pvisor::launcher {
namespace {

std::string zone_of(const void* address) {
  const auto* v6 = static_cast<const sockaddr_in6*>(address);
  std::array<char, IF_NAMESIZE> name{};
  const bool has_zone =
      static_cast<const sockaddr*>(address)->sa_family == AF_INET6 && v6->sin6_scope_id != 0;
  return has_zone && if_indextoname(v6->sin6_scope_id, name.data()) != nullptr
             ? fmt::format("%{}", name.data())
             : "";
}

}  // namespace

control::ResolverSettings read_resolver_settings() {
  struct __res_state state {};
  check(res_ninit(&state), "read /etc/resolv.conf");
  control::ResolverSettings settings{
      .ndots = state.ndots, .timeout_seconds = std::max(state.retrans, 1), .attempts = state.retry};
  for (int i = 0; i < state.nscount; ++i) {
    // glibc keeps an IPv6 server in the second list, and leaves a blank in the first.
    const void* address = &state.nsaddr_list[i];
    if (state.nsaddr_list[i].sin_family != AF_INET) address = state._u._ext.nsaddrs[i];
    if (const auto server =
            address != nullptr ? endpoint_of(static_cast<const sockaddr*>(address)) : std::nullopt) {
      settings.servers.push_back(server->address.to_string() + zone_of(address));
    }
  }
  for (char** domain = state.dnsrch; *domain != nullptr; ++domain)
    settings.search.push_back(join(split(lowercase(*domain), "."), "."));
  res_nclose(&state);
  return settings;
}

}  // namespace pvisor::launcher
