#include "pvisor/stream/memory_stream.hpp"

namespace pvisor {

void MemoryStream::flush() {
  charge_.set(output.capacity());
  notify();
}

Received MemoryStream::read(std::size_t /*wanted*/) {
  front_ = output.front();
  return {{&front_, 1}, front_.size(), nullptr, end_ == Input::finished};
}

void MemoryStream::consume(std::size_t size) {
  output.consume(size);
  if (output.empty()) output.clear();
  charge_.set(output.capacity());
  if (size > 0 && peer_ != nullptr) peer_->on_sent();
}

std::size_t MemoryStream::write(const Received& data) {
  std::size_t taken = 0;
  for (const Bytes piece : data.pieces) {
    const std::size_t size = peer_ != nullptr ? peer_->on_data(piece) : 0;
    taken += size;
    if (size < piece.size()) break;
  }
  return taken;
}

void MemoryStream::shut_down() {
  if (peer_ != nullptr) peer_->on_finished();
}

}  // namespace pvisor
