#pragma once

#include <memory>

#include "pvisor/engine/http/handler.hpp"

namespace pvisor::engine {

/// Texts to take out of a reply, each with what is to be shown in its place.
class Replacements {
 public:
  /// Those of `shared` are made too, after these.
  explicit Replacements(std::shared_ptr<const Replacements> shared = nullptr) : shared_(std::move(shared)) {}

  /// Also the forms that `secret` has inside Base64. One that is too short to tell from chance is left alone.
  void add_secret(const std::string& secret, const std::string& shown);
  /// What the two begin with alike is no secret.
  void add(const std::string& text, const std::string& shown);

  bool empty() const { return pairs_.empty() && (!shared_ || shared_->empty()); }
  bool keeps_length() const;
  std::size_t longest() const;
  void apply(std::string& text) const;
  /// For a text that comes in pieces. An end that could begin one of them waits in `held` until that is
  /// known.
  void apply(BodyPiece& piece, bool is_last, Strings& held) const;

 private:
  struct Pair {
    std::string secret;
    std::string shown;
    std::size_t public_size;
  };

  void apply_own(BodyPiece& piece) const;
  std::size_t undecided(std::string_view text) const;

  std::vector<Pair> pairs_;
  std::shared_ptr<const Replacements> shared_;
};

/// Makes the replacements in a response's head, body, trailers and WebSocket messages, however those are cut
/// into pieces. It decompresses a body to do so, and withholds one that it can't.
std::unique_ptr<HttpFilter> make_scrubber(std::shared_ptr<const Replacements> replacements);

}  // namespace pvisor::engine
