#pragma once

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <string>

#include "pvisor/base/bytes.hpp"

namespace pvisor::engine {

/// Decompresses gzip or zlib, of which several streams may follow one another.
class Inflater {
 public:
  Inflater() {
    constexpr int either_header = 32;
    if (inflateInit2(&stream_, MAX_WBITS + either_header) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  std::string inflate(std::string_view piece) {
    std::string text;
    std::array<std::uint8_t, 16384> chunk;
    stream_.next_in = as_bytes(piece).data();
    stream_.avail_in = static_cast<uInt>(piece.size());
    for (bool has_more = !piece.empty(); has_more && !has_failed_;) {
      stream_.next_out = chunk.data();
      stream_.avail_out = chunk.size();
      const int result = ::inflate(&stream_, Z_SYNC_FLUSH);
      text += as_text(Bytes(chunk).first(chunk.size() - stream_.avail_out));
      has_failed_ = result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR;
      is_between_streams_ = result == Z_STREAM_END;
      if (is_between_streams_) inflateReset(&stream_);
      has_more = stream_.avail_in > 0 || (stream_.avail_out == 0 && !is_between_streams_);
    }
    return text;
  }

  bool has_failed() const { return has_failed_; }
  bool is_between_streams() const { return is_between_streams_; }

 private:
  z_stream stream_{};
  bool has_failed_ = false;
  bool is_between_streams_ = true;
};

}  // namespace pvisor::engine
