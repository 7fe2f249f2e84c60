#pragma once

#include <algorithm>
#include <memory>
#include <utility>

#include "pvisor/stream/block.hpp"

namespace pvisor {

/// The memory that one run's flows hold. It refuses nothing itself: flows size their windows by it.
class Budget {
 public:
  /// Whatever the others hold, a flow may hold this much each way. Stuck flows slow the rest, but never stop
  /// them.
  static constexpr std::size_t smallest_window = 4096;
  static constexpr std::size_t largest_window = std::size_t{4} << 20;

  explicit Budget(std::size_t limit) : limit_(limit) {}

  bool exhausted() const { return used_ >= limit_; }
  /// How much one flow may hold in one direction now.
  std::size_t window() const {
    return std::clamp((limit_ - std::min(used_, limit_)) / 16, smallest_window, largest_window);
  }
  /// For one read, of at most a window.
  Block block(std::size_t wanted = Block::usual_size) const { return Block(std::min(wanted, window())); }
  /// A window doesn't bound what a parser holds of a head. Without memory to spare, it gets room for a usual
  /// one.
  bool admits_head(std::size_t held) const { return !exhausted() || held <= 2 * smallest_window; }
  std::size_t peak() const { return peak_; }

  /// One holder's share.
  class Charge {
   public:
    explicit Charge(Budget& budget) : budget_(budget) {}
    Charge(const Charge&) = delete;
    ~Charge() { set(0); }

    std::size_t get() const { return bytes_; }
    void set(std::size_t bytes) {
      budget_.used_ += bytes - std::exchange(bytes_, bytes);
      budget_.peak_ = std::max(budget_.peak_, budget_.used_);
    }

   private:
    Budget& budget_;
    std::size_t bytes_ = 0;
  };

 private:
  std::size_t limit_;
  std::size_t used_ = 0;
  std::size_t peak_ = 0;
};

}  // namespace pvisor
