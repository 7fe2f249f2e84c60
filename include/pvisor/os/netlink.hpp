#pragma once

#include <linux/rtnetlink.h>

#include "pvisor/base/bytes.hpp"

namespace pvisor {

/// The body of a request to the kernel's routing socket, or of an attribute that holds others.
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

/// Changes this network namespace. Returns 0, or -1 with the kernel's objection in errno.
int change_network(std::uint16_t type, std::uint16_t flags, const NetlinkMessage& body);

}  // namespace pvisor
