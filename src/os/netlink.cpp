#include "pvisor/os/netlink.hpp"

#include <sys/socket.h>

#include <cerrno>

#include "pvisor/os/fd.hpp"

namespace pvisor {

void NetlinkMessage::append(Bytes more) {
  bytes_.insert(bytes_.end(), more.begin(), more.end());
  bytes_.resize(RTA_ALIGN(bytes_.size()));
}

NetlinkMessage& NetlinkMessage::add(std::uint16_t type, Bytes value) {
  append(bytes_of(rtattr{static_cast<std::uint16_t>(RTA_LENGTH(value.size())), type}));
  append(value);
  return *this;
}

int change_network(std::uint16_t type, std::uint16_t flags, const NetlinkMessage& body) {
  const nlmsghdr header{static_cast<std::uint32_t>(NLMSG_LENGTH(body.bytes().size())), type,
                        static_cast<std::uint16_t>(NLM_F_REQUEST | NLM_F_ACK | flags)};
  const ByteString request = Writer().bytes(bytes_of(header)).bytes(body.bytes()).take();
  struct {
    nlmsghdr header;
    nlmsgerr outcome;
  } reply{};
  const Fd kernel(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
  if (!kernel || send(kernel.get(), request.data(), request.size(), 0) < 0 ||
      recv(kernel.get(), &reply, sizeof reply, 0) < 0)
    return -1;
  errno = -reply.outcome.error;
  return errno == 0 ? 0 : -1;
}

}  // namespace pvisor
