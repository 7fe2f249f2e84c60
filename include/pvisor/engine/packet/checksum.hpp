#pragma once

#include "pvisor/base/bytes.hpp"

namespace pvisor::engine {

/// The Internet checksum (RFC 1071) of data that may come in pieces of any length.
class Checksum {
 public:
  Checksum& add(Bytes piece);
  /// A 16- or 32-bit field of a pseudo-header.
  Checksum& add_number(std::uint32_t value) {
    sum_ += value;
    return *this;
  }

  std::uint16_t sum() const;
  /// What goes in the header. Over data that includes a right checksum, zero.
  std::uint16_t value() const { return static_cast<std::uint16_t>(~sum()); }

 private:
  std::uint64_t sum_ = 0;
  bool odd_ = false;
};

}  // namespace pvisor::engine
