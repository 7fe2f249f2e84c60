#pragma once

#include <linux/rtnetlink.h>

#include <functional>

#include "pvisor/base/bytes.hpp"

namespace pvisor {

/// The body of a netlink request, or of an attribute that holds others.
class NetlinkMessage {
 public:
  NetlinkMessage() = default;
  template <typename Header>
  explicit NetlinkMessage(const Header& header) {
    append(bytes_of(header));
  }

  NetlinkMessage& add(std::uint16_t type, Bytes value);
  NetlinkMessage& add(std::uint16_t type, std::uint32_t value) { return add(type, bytes_of(value)); }
  Bytes bytes() const { return bytes_; }

 private:
  void append(Bytes more);

  ByteString bytes_;
};

/// Sends a request, and shows the body of each reply to `visit`. Returns 0, or -1 with the kernel's objection
/// in errno.
int netlink_request(int protocol, std::uint16_t type, std::uint16_t flags, const NetlinkMessage& body,
                    const std::function<void(Bytes)>& visit = {});

/// An attribute of a reply whose fixed header has this size. Empty if there is none.
Bytes netlink_attribute(Bytes reply, std::size_t header_size, std::uint16_t type);

/// Changes this network namespace. Returns as `netlink_request` does.
inline int change_network(std::uint16_t type, std::uint16_t flags, const NetlinkMessage& body) {
  return netlink_request(NETLINK_ROUTE, type, flags, body);
}

}  // namespace pvisor
