#pragma once

#include <endian.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

namespace pvisor {

using Bytes = std::span<const std::uint8_t>;
using MutableBytes = std::span<std::uint8_t>;
using ByteString = std::vector<std::uint8_t>;

inline Bytes as_bytes(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}
inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// A value as it lies in memory.
template <typename Plain>
requires std::is_trivially_copyable_v<Plain> Bytes bytes_of(const Plain& value) {
  return {reinterpret_cast<const std::uint8_t*>(&value), sizeof value};
}

/// The reverse. What `bytes` lacks is zero.
template <typename Plain>
requires std::is_trivially_copyable_v<Plain> Plain from_bytes(Bytes bytes) {
  Plain value{};
  if (!bytes.empty())
    std::memcpy(static_cast<void*>(&value), bytes.data(), std::min(sizeof value, bytes.size()));
  return value;
}

/// Bytes that follow one another, and don't lie together.
using Pieces = std::span<const Bytes>;

inline std::size_t total_size(Pieces pieces) {
  std::size_t size = 0;
  for (const Bytes piece : pieces) size += piece.size();
  return size;
}

/// The one way into untrusted bytes. Reading past the end yields zeros and makes `ok` false for good, so a
/// parser reads all its fields and asks once. Numbers are big-endian.
class Reader {
 public:
  explicit Reader(Bytes bytes) : rest_(bytes) {}

  Bytes take(std::size_t size) {
    if (size > rest_.size()) {
      ok_ = false;
      rest_ = {};
      return {};
    }
    const Bytes taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }
  std::uint8_t u8() { return static_cast<std::uint8_t>(number<1>()); }
  std::uint16_t u16() { return static_cast<std::uint16_t>(number<2>()); }
  std::uint32_t u24() { return number<3>(); }
  std::uint32_t u32() { return number<4>(); }

  Bytes rest() const { return rest_; }
  bool empty() const { return rest_.empty(); }
  bool ok() const { return ok_; }

 private:
  template <std::size_t size>
  [[gnu::always_inline]] std::uint32_t number() {
    const Bytes bytes = take(size);
    std::uint32_t value = 0;
    if (!bytes.empty()) std::memcpy(&value, bytes.data(), size);
    return be32toh(value) >> (32 - 8 * size);
  }

  Bytes rest_;
  bool ok_ = true;
};

/// Builds a message. Numbers are big-endian, and cut to the width asked for.
class Writer {
 public:
  Writer() { bytes_.reserve(64); }

  Writer& u8(std::size_t value) {
    bytes_.push_back(static_cast<std::uint8_t>(value));
    return *this;
  }
  Writer& u16(std::size_t value) { return u8(value >> 8U).u8(value); }
  Writer& u32(std::size_t value) { return u16(value >> 16U).u16(value); }
  Writer& bytes(Bytes more) {
    bytes_.insert(bytes_.end(), more.begin(), more.end());
    return *this;
  }
  Writer& zeros(std::size_t count) {
    bytes_.resize(bytes_.size() + count);
    return *this;
  }

  std::size_t size() const { return bytes_.size(); }
  ByteString take() { return std::move(bytes_); }

 private:
  ByteString bytes_;
};

inline void store_u16(MutableBytes into, std::size_t at, std::size_t value) {
  into[at] = static_cast<std::uint8_t>(value >> 8U);
  into[at + 1] = static_cast<std::uint8_t>(value);
}
inline void store_u32(MutableBytes into, std::size_t at, std::size_t value) {
  store_u16(into, at, value >> 16U);
  store_u16(into, at + 2, value);
}

/// Bytes on their way: appended at the back, consumed from the front.
class ByteQueue {
 public:
  Bytes front() const { return Bytes(bytes_).subspan(start_); }
  std::size_t size() const { return bytes_.size() - start_; }
  bool empty() const { return size() == 0; }
  std::size_t capacity() const { return bytes_.capacity(); }

  void append(Bytes more) {
    if (start_ > size()) {
      bytes_.erase(bytes_.begin(), bytes_.begin() + static_cast<std::ptrdiff_t>(start_));
      start_ = 0;
    }
    bytes_.insert(bytes_.end(), more.begin(), more.end());
  }
  void reserve(std::size_t more) { bytes_.reserve(bytes_.size() + more); }
  void consume(std::size_t size) { start_ += size; }
  /// Empties the queue and gives its memory back.
  void clear() { *this = {}; }

 private:
  ByteString bytes_;
  std::size_t start_ = 0;
};

}  // namespace pvisor
