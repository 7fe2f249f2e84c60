#pragma once

#include <optional>
#include <string>

namespace pvisor::engine {

/// Part of a body on its way through filters. It is copied only when one of them changes it.
class BodyPiece {
 public:
  /// The bytes must outlive it.
  explicit BodyPiece(std::string_view text = {}) : original_(text) {}

  std::string_view text() const { return changed_ ? *changed_ : original_; }
  std::string& edit() { return changed_ ? *changed_ : changed_.emplace(original_); }
  void replace(std::string text) { changed_ = std::move(text); }
  /// Cuts off all but these bytes.
  void keep(std::size_t from, std::size_t size) {
    if (!changed_) original_ = original_.substr(from, size);
    if (changed_) changed_->erase(0, from).resize(size);
  }

 private:
  std::string_view original_;
  std::optional<std::string> changed_;
};

}  // namespace pvisor::engine
