#include "pvisor/os/socket_lookup.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>

#include <cstring>
#include <fstream>

#include "pvisor/base/text.hpp"
#include "pvisor/os/netlink.hpp"

namespace pvisor {
namespace {

/// Adds the listeners of one family on a port. False if the kernel's list did not come whole.
bool list_listeners(std::uint8_t family, std::uint16_t port, std::vector<inet_diag_msg>& found) {
  constexpr unsigned listening = 10;  // TCP_LISTEN, whose header clashes with the kernel's.
  const inet_diag_req_v2 query{family, IPPROTO_TCP, 0, 0, 1U << listening, {.idiag_sport = htons(port)}};
  return netlink_request(NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, NetlinkMessage(query),
                         [&](Bytes reply) { found.push_back(from_bytes<inet_diag_msg>(reply)); }) == 0;
}

struct UnixSocket {
  ino_t inode;
  bool listens;
  bool is_seqpacket;
  std::string_view name;
};

/// From /proc, since unix_diag is a module that a small kernel lacks.
template <typename Visit>
void for_each_unix_socket(Visit visit) {
  std::ifstream file("/proc/self/net/unix");
  for (std::string line; std::getline(file, line);) {
    auto fields = split(line, " ");
    if (fields.size() < 7) continue;
    const char* name = fields.size() > 7 ? fields[7].data() : "";
    visit(
        UnixSocket{parse_number(fields[6]).value_or(0), fields[3] == "00010000", fields[4] == "0005", name});
  }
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

std::set<ino_t> unix_packet_sockets() {
  std::set<ino_t> inodes;
  for_each_unix_socket([&](const UnixSocket& socket) {
    if (socket.is_seqpacket) inodes.insert(socket.inode);
  });
  return inodes;
}

std::vector<ino_t> abstract_listeners_at(std::string_view name) {
  std::vector<ino_t> inodes;
  for_each_unix_socket([&](const UnixSocket& socket) {
    if (socket.listens && socket.name == name) inodes.push_back(socket.inode);
  });
  return inodes;
}

}  // namespace pvisor
