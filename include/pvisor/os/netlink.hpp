#pragma once

#include <linux/rtnetlink.h>

#include "pvisor/base/bytes.hpp"

namespace pvisor::sandbox {

/// The body of a request to the kernel's routing socket, or of an attribute that holds others.
class Attributes {
 public:
  Attributes() = default;
  template <typename Header>
  explicit Attributes(const Header& header) {
    append(bytes_of(header));
  }

  Attributes& add(std::uint16_t type, Bytes value);
  Attributes& add(std::uint16_t type, std::uint32_t value) { return add(type, bytes_of(value)); }
  Bytes bytes() const { return bytes_; }

 private:
  void append(Bytes more);

  ByteString bytes_;
};

/// Changes this network namespace. Returns 0, or -1 with the kernel's objection in errno.
int change_network(std::uint16_t type, std::uint16_t flags, const Attributes& body);

}  // namespace pvisor::sandbox
