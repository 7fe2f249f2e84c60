#pragma once

#include <string>

namespace pvisor::engine {

/// Overwrites a secret wherever it occurs in a stream, keeping the length. It holds back only a tail that
/// could be the start of the secret, so a stream of events is not delayed.
class Redactor {
 public:
  explicit Redactor(std::string secret) : secret_(std::move(secret)) {}

  std::string pass(std::string_view piece) {
    std::string text = std::move(held_.append(piece));
    redact(text);
    std::size_t held = std::min(text.size(), secret_.empty() ? 0 : secret_.size() - 1);
    while (held > 0 && !secret_.starts_with(std::string_view(text).substr(text.size() - held))) --held;
    held_ = text.substr(text.size() - held);
    text.resize(text.size() - held);
    return text;
  }

  std::string finish() { return std::move(held_); }

  void redact(std::string& text) const {
    if (secret_.empty()) return;
    for (std::size_t at = 0; (at = text.find(secret_, at)) != std::string::npos; at += secret_.size()) {
      text.replace(at, secret_.size(), secret_.size(), '*');
    }
  }

 private:
  std::string secret_;
  std::string held_;
};

}  // namespace pvisor::engine
