#include "pvisor/engine/message/websocket.hpp"

#include <utility>

namespace pvisor::engine {
namespace {

std::size_t length_bytes(std::string_view header) {
  const unsigned length = as_bytes(header)[1] & 0x7fU;
  return length < 126 ? 0 : (length == 126 ? 2 : 8);
}

bool is_masked(std::string_view header) { return (as_bytes(header)[1] & 0x80U) != 0; }

bool is_whole(std::string_view header) {
  return header.size() >= 2 && header.size() == 2 + length_bytes(header) + (is_masked(header) ? 4 : 0);
}

}  // namespace

std::string WebSocketReader::Piece::to_frame() const {
  std::string frame(1, static_cast<char>((is_last ? 0x80U : 0) | (is_first ? opcode : 0)));
  const std::size_t size = payload.size();
  frame += static_cast<char>(size < 126 ? size : (size <= 0xffff ? 126 : 127));
  for (std::size_t i = length_bytes(frame); i-- > 0;) frame += static_cast<char>(size >> (8 * i));
  return frame + payload;
}

bool WebSocketReader::start_frame() {
  const Bytes header = as_bytes(header_);
  left_ = length_bytes(header_) == 0 ? header[1] & 0x7fU : 0;
  for (const std::uint8_t byte : header.subspan(2, length_bytes(header_))) left_ = (left_ << 8U) | byte;
  taken_ = 0;
  in_payload_ = true;
  const unsigned opcode = header[0] & 0xfU;
  if ((header[0] & 0x70U) != 0) return false;
  if (opcode >= 8) return left_ < 126 && (header[0] & 0x80U) != 0;
  if ((opcode == 0) == (message_opcode_ == 0)) return false;
  if (opcode != 0) message_opcode_ = opcode;
  is_first_ |= opcode != 0;
  return true;
}

bool WebSocketReader::feed(Bytes data, const std::function<void(Piece)>& on_piece) {
  while (!is_broken_ && !data.empty()) {
    if (!in_payload_) {
      header_ += static_cast<char>(data[0]);
      data = data.subspan(1);
      is_broken_ = is_whole(header_) && !start_frame();
      if (is_broken_ || !in_payload_ || (left_ > 0 && data.empty())) continue;
    }
    std::string payload(as_text(data.first(std::min<std::uint64_t>(left_, data.size()))));
    data = data.subspan(payload.size());
    left_ -= payload.size();
    if (is_masked(header_)) {
      for (char& c : payload) c = static_cast<char>(c ^ header_[header_.size() - 4 + taken_++ % 4]);
    }
    const std::uint8_t first = as_bytes(header_)[0];
    const bool is_last = left_ == 0 && (first & 0x80U) != 0;
    if ((first & 0xfU) >= 8) {
      control_ += payload;
      if (is_last) on_piece({first & 0xfU, true, true, std::exchange(control_, {})});
    } else {
      on_piece({message_opcode_, std::exchange(is_first_, false), is_last, std::move(payload)});
      if (is_last) message_opcode_ = 0;
    }
    in_payload_ = left_ > 0;
    if (!in_payload_) header_.clear();
  }
  return !is_broken_;
}

}  // namespace pvisor::engine
