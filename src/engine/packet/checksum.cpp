#include "pvisor/engine/packet/checksum.hpp"

#include <bit>
#include <cstring>

#include "pvisor/processor/processor.hpp"

namespace pvisor::engine {
namespace {

std::uint16_t fold(std::uint64_t sum) {
  while (sum > 0xffff) sum = (sum & 0xffffU) + (sum >> 16U);
  return static_cast<std::uint16_t>(sum);
}

/// Sums in the machine's byte order, which only swaps the result. The compiler turns `Lanes` into whatever
/// vector registers the target has. Each lane adds its 32-bit halves apart, so no carry is lost.
PVISOR_FOR_EACH_VECTOR_SIZE std::uint16_t native_sum(Bytes data) {
  using Lanes = std::uint64_t __attribute__((vector_size(32)));
  Lanes low{};
  Lanes high{};
  const std::uint8_t* at = data.data();
  std::size_t left = data.size();
  for (; left >= sizeof(Lanes); left -= sizeof(Lanes), at += sizeof(Lanes)) {
    Lanes words;
    std::memcpy(&words, at, sizeof words);
    low += words & 0xffffffffU;
    high += words >> 32U;
  }
  low += high;
  std::uint64_t sum = low[0] + low[1] + low[2] + low[3];
  std::uint32_t word = 0;
  for (; left >= sizeof word; left -= sizeof word, at += sizeof word) {
    std::memcpy(&word, at, sizeof word);
    sum += word;
  }
  word = 0;
  if (left > 0) std::memcpy(&word, at, left);
  return fold(sum + word);
}

}  // namespace

Checksum& Checksum::add(Bytes piece) {
  const std::uint16_t sum = native_sum(piece);
  const bool swapped = (std::endian::native == std::endian::little) != odd_;
  sum_ += swapped ? __builtin_bswap16(sum) : sum;
  odd_ = odd_ != (piece.size() % 2 == 1);
  return *this;
}

std::uint16_t Checksum::sum() const { return fold(sum_); }

}  // namespace pvisor::engine
