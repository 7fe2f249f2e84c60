#include "pvisor/sandbox/supervisor/socket_lookup.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <cstring>
#include <fstream>

#include "pvisor/base/text.hpp"
#include "pvisor/os/netlink.hpp"

namespace pvisor::sandbox {
namespace {

/// Adds the listeners of one family on a port. False if the kernel's list did not come whole.
bool list_listeners(std::uint8_t family, std::uint16_t port, std::vector<inet_diag_msg>& found) {
  const inet_diag_req_v2 query{family, IPPROTO_TCP, 0, 0, 1U << TCP_LISTEN, {.idiag_sport = htons(port)}};
  return netlink_request(NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, NetlinkMessage(query),
                         [&](Bytes reply) { found.push_back(from_bytes<inet_diag_msg>(reply)); }) == 0;
}

}  // namespace

std::vector<ino_t> tcp_listeners_at(const Endpoint& endpoint) {
  std::vector<inet_diag_msg> listeners;
  if (!list_listeners(AF_INET, endpoint.port, listeners) ||
      !list_listeners(AF_INET6, endpoint.port, listeners))
    return {};
  std::vector<ino_t> inodes;
  for (const inet_diag_msg& listener : listeners) {
    const auto address = IpAddress::from_bytes({reinterpret_cast<const std::uint8_t*>(listener.id.idiag_src),
                                                listener.idiag_family == AF_INET ? 4U : 16U});
    if (address == endpoint.address || address == IpAddress() ||
        (address == IpAddress(0) && endpoint.address.is_v4()))
      inodes.push_back(listener.idiag_inode);
  }
  return inodes;
}

bool is_unix_packet_socket(ino_t inode) {
  const unix_diag_req query{.sdiag_family = AF_UNIX,
                            .udiag_ino = static_cast<std::uint32_t>(inode),
                            .udiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
  bool is_packet = false;
  netlink_request(NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, 0, NetlinkMessage(query), [&](Bytes reply) {
    is_packet = from_bytes<unix_diag_msg>(reply).udiag_type == SOCK_SEQPACKET;
  });
  return is_packet;
}

std::vector<ino_t> abstract_listeners_at(std::string_view name) {
  std::vector<ino_t> inodes;
  std::ifstream file("/proc/self/net/unix");
  for (std::string line; std::getline(file, line);) {
    const auto fields = split(line, " ");
    if (fields.size() < 8 || fields[3] != "00010000") continue;
    const auto name_start = static_cast<std::size_t>(fields[7].data() - line.data());
    if (std::string_view(line).substr(name_start) == name)
      inodes.push_back(parse_number(fields[6]).value_or(0));
  }
  return inodes;
}

}  // namespace pvisor::sandbox
