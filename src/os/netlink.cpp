#include "pvisor/os/netlink.hpp"

#include <sys/socket.h>

#include <array>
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

int netlink_request(int protocol, std::uint16_t type, std::uint16_t flags, const NetlinkMessage& body,
                    const std::function<void(Bytes)>& visit) {
  const nlmsghdr header{static_cast<std::uint32_t>(NLMSG_LENGTH(body.bytes().size())), type,
                        static_cast<std::uint16_t>(NLM_F_REQUEST | NLM_F_ACK | flags)};
  const ByteString request = Writer().bytes(bytes_of(header)).bytes(body.bytes()).take();
  const Fd kernel(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol));
  if (!kernel || send(kernel.get(), request.data(), request.size(), 0) < 0) return -1;

  std::array<std::uint8_t, 32768> buffer;
  for (ssize_t size = 0; (size = recv(kernel.get(), buffer.data(), buffer.size(), 0)) > 0;) {
    for (Reader replies(Bytes(buffer).first(static_cast<std::size_t>(size))); !replies.empty();) {
      const auto reply = from_bytes<nlmsghdr>(replies.take(NLMSG_HDRLEN));
      const Bytes content = replies.take(NLMSG_ALIGN(reply.nlmsg_len) - NLMSG_HDRLEN);
      if (reply.nlmsg_type == NLMSG_ERROR || reply.nlmsg_type == NLMSG_DONE) {
        errno = -from_bytes<int>(content);
        return errno == 0 ? 0 : -1;
      }
      if (visit) visit(content);
    }
  }
  return -1;
}

Bytes netlink_attribute(Bytes reply, std::size_t header_size, std::uint16_t type) {
  Reader attributes(reply);
  attributes.take(NLMSG_ALIGN(header_size));
  while (!attributes.empty()) {
    const auto attribute = from_bytes<rtattr>(attributes.take(sizeof(rtattr)));
    const Bytes value = attributes.take(attribute.rta_len - sizeof(rtattr));
    if (attribute.rta_type == type) return value;
    attributes.take(RTA_ALIGN(attribute.rta_len) - attribute.rta_len);
  }
  return {};
}

}  // namespace pvisor
