#include "pvisor/egress/budget.hpp"

#include <array>

namespace pvisor::egress {
namespace {

// Last in, first out, so the block that is handed out is the one still in the cache.
std::array<std::uint8_t*, 32> spare_blocks;
std::size_t spare_count = 0;

}  // namespace

Block Block::take() {
  Block block;
  block.storage_.reset(spare_count > 0 ? spare_blocks[--spare_count] : new std::uint8_t[capacity]);
  return block;
}

void Block::Recycle::operator()(std::uint8_t* storage) const {
  if (spare_count == spare_blocks.size()) return delete[] storage;
  spare_blocks[spare_count++] = storage;
}

}  // namespace pvisor::egress
