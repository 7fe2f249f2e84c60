#include <algorithm>
#include <new>

#include <nghttp2/nghttp2.h>

#include "name_reader.hpp"
#include "pvisor/base/text.hpp"

namespace pvisor::engine {
namespace {

/// HTTP/2 without TLS, as gRPC often uses. Frames other than header blocks are skipped.
class Http2NameReader : public NameReader {
 public:
  Http2NameReader() {
    if (nghttp2_hd_inflate_new(&inflater_) != 0) throw std::bad_alloc();
    nghttp2_hd_inflate_change_table_size(inflater_, largest_head);
  }
  Http2NameReader(const Http2NameReader&) = delete;
  ~Http2NameReader() override { nghttp2_hd_inflate_del(inflater_); }

  Step from_client(Bytes data, const ClaimJudge& judge) override {
    Reader reader(data);
    while (!reader.empty()) {
      const std::size_t wanted = skipping_ > 0 ? skipping_ : frame_size_ - frame_.size();
      const Bytes piece = reader.take(std::min(wanted, reader.rest().size()));
      if (skipping_ > 0) {
        skipping_ -= piece.size();
        continue;
      }
      frame_.append(piece);
      if (frame_.size() == frame_size_ && !read_frame(judge)) return {Step::refuse};
    }
    return {};
  }

  std::size_t buffered() const override {
    return frame_.capacity() + nghttp2_hd_inflate_get_dynamic_table_size(inflater_);
  }
  bool has_met_nameless() const override { return has_met_nameless_; }

 private:
  static constexpr std::size_t header_size = 9;

  /// Called with a frame's header, and for a header block again with all of it.
  bool read_frame(const ClaimJudge& judge) {
    Reader frame(frame_.front());
    const std::size_t size = frame.u24();
    const std::uint8_t type = frame.u8();
    const std::uint8_t flags = frame.u8();
    frame.take(4);
    const bool is_block = type == NGHTTP2_HEADERS || type == NGHTTP2_CONTINUATION;
    if (is_block && frame.rest().size() < size) {
      frame_size_ += size;
      return size <= largest_head;
    }
    bool allowed = type != NGHTTP2_PUSH_PROMISE;
    if (is_block) {
      const bool first = type == NGHTTP2_HEADERS;
      const std::size_t padding = first && (flags & NGHTTP2_FLAG_PADDED) != 0 ? frame.u8() : 0;
      if (first && (flags & NGHTTP2_FLAG_PRIORITY) != 0) frame.take(5);
      const Bytes block = frame.take(frame.rest().size() - padding);
      allowed = frame.ok() && read_block(block, (flags & NGHTTP2_FLAG_END_HEADERS) != 0, judge);
    }
    skipping_ = is_block ? 0 : size;
    frame_.clear();
    frame_size_ = header_size;
    return allowed;
  }

  bool read_block(Bytes block, bool last, const ClaimJudge& judge) {
    while (true) {
      nghttp2_nv field{};
      int found = 0;
      const auto used =
          nghttp2_hd_inflate_hd2(inflater_, &field, &found, block.data(), block.size(), last ? 1 : 0);
      if (used < 0) return false;
      block = block.subspan(static_cast<std::size_t>(used));
      const bool emitted = (found & NGHTTP2_HD_INFLATE_EMIT) != 0;
      if (emitted && field.namelen <= 10) {
        const std::string name = lowercase(as_text({field.name, field.namelen}));
        const std::string_view value = as_text({field.value, field.valuelen});
        if ((name == ":authority" || name == "host") && !judge_authority(value, false, judge)) return false;
        has_path_ |= name == ":path";
        has_name_ |= name == ":authority" || name == "host";
        if (name == ":path" && !judge_target(value, judge)) return false;
      }
      if ((found & NGHTTP2_HD_INFLATE_FINAL) != 0) {
        has_met_nameless_ |= has_path_ && !has_name_;
        has_path_ = has_name_ = false;
        return nghttp2_hd_inflate_end_headers(inflater_) == 0;
      }
      if (!emitted && block.empty()) return true;
    }
  }

  nghttp2_hd_inflater* inflater_ = nullptr;
  std::size_t skipping_ = std::string_view("\r\nSM\r\n\r\n").size();  // The rest of the preface.
  std::size_t frame_size_ = header_size;
  ByteQueue frame_;
  bool has_path_ = false;  // In this header block.
  bool has_name_ = false;
  bool has_met_nameless_ = false;
};

}  // namespace

std::unique_ptr<NameReader> make_http2_name_reader() { return std::make_unique<Http2NameReader>(); }

}  // namespace pvisor::engine
