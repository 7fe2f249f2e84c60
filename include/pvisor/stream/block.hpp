#pragma once

#include <memory>

#include "pvisor/base/bytes.hpp"

namespace pvisor {

/// A buffer for one read. A flow holds one only while it has data.
class Block {
 public:
  // In whole numbers of the largest TCP segments.
  static constexpr std::size_t usual_size = std::size_t{2} * 65480;
  static constexpr std::size_t bulk_size = 4 * usual_size;

  explicit Block(std::size_t capacity)
      : storage_(static_cast<std::uint8_t*>(::operator new(capacity))), capacity_(capacity) {}

  std::size_t capacity() const { return capacity_; }
  MutableBytes space() { return {storage_.get(), capacity_}; }
  Bytes first(std::size_t size) const { return {storage_.get(), size}; }

 private:
  struct Release {
    void operator()(std::uint8_t* storage) const { ::operator delete(storage); }
  };

  std::unique_ptr<std::uint8_t, Release> storage_;
  std::size_t capacity_;
};

}  // namespace pvisor
