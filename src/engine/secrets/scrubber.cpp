#include "pvisor/engine/secrets/scrubber.hpp"

#include <cstring>

#include "inflater.hpp"
#include "pvisor/control/public_prefix.hpp"
#include "pvisor/control/secret.hpp"
#include "pvisor/url/url.hpp"
#include "wide_range.hpp"

namespace pvisor::engine {
namespace {

/// The characters of Base64 that depend on `text` alone, where it begins `offset` bytes into a group.
std::string base64_within(const std::string& text, std::size_t offset) {
  const std::size_t first = (offset * 4 + 2) / 3;
  return base64_encode(std::string(offset, ' ') + text).substr(first, (offset + text.size()) * 4 / 3 - first);
}

bool is_in_token(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains(std::string_view("-_.~+/=%"), c);
}

/// Finds where gRPC's messages end. A stream may wait there for an answer, so nothing can be held back.
class GrpcFraming {
 public:
  bool ends_at_message(std::string_view piece) {
    while (!piece.empty()) {
      const std::size_t size = prefix_read_ < prefix_size ? 1 : std::min<std::size_t>(left_, piece.size());
      if (prefix_read_ == prefix_size) {
        left_ -= static_cast<std::uint32_t>(size);
      } else if (prefix_read_++ > 0) {
        left_ = (left_ << 8U) | static_cast<std::uint8_t>(piece[0]);
      }
      if (prefix_read_ == prefix_size && left_ == 0) prefix_read_ = 0;
      piece.remove_prefix(size);
    }
    return prefix_read_ == 0;
  }

 private:
  static constexpr std::size_t prefix_size = 5;
  std::size_t prefix_read_ = 0;
  std::uint32_t left_ = 0;
};

class Scrubber final : public HttpFilter {
 public:
  explicit Scrubber(std::shared_ptr<const Replacements> replacements)
      : replacements_(std::move(replacements)) {}

  void on_request_head(HttpHead& head) override {
    head.remove("grpc-accept-encoding");
    if (!replacements_->keeps_length()) head.remove("Range");
    if (!replacements_->empty()) range_ = WideRange::widen(head, replacements_->longest());
    // A part of a compressed body can't be read.
    if (const auto accepted = head.field("Accept-Encoding"))
      head.set("Accept-Encoding", accepted->find("gzip") != std::string_view::npos && !head.field("Range")
                                      ? "gzip"
                                      : "identity");
  }

  bool on_response_head(HttpHead& head) override {
    on_response_trailers(head);
    if (head.field("Content-Type").value_or("").starts_with("application/grpc")) grpc_.emplace();
    if (head.field("grpc-encoding").value_or("identity") != "identity") return false;
    std::string encodings;
    for (const HttpField& field : head.fields) {
      if (is_same_name(field.name, "Content-Encoding") && !is_same_name(field.value, "identity"))
        encodings += lowercase(field.value);
    }
    if (!encodings.empty()) {
      if (!contains(spellings("gzip", "x-gzip", "deflate"), encodings)) return false;
      inflater_.emplace();
      head.remove("Content-Encoding");
    }
    if (head.status == 206 && !replacements_->empty() && (inflater_ || !range_ || !range_->narrow(head)))
      return false;
    if (inflater_ || !replacements_->keeps_length()) head.forget_length();
    return true;
  }

  void on_response_body(BodyPiece& piece) override {
    if (inflater_) piece.replace(inflater_->inflate(piece.text()));
    on_server_message(piece, grpc_ && grpc_->ends_at_message(piece.text()));
    if (range_) range_->trim(piece);
  }

  std::string on_response_end() override {
    is_cut_short_ = inflater_ && !inflater_->is_between_streams();
    BodyPiece rest;
    on_server_message(rest, true);
    if (range_) range_->trim(rest);
    return std::move(rest.edit());
  }

  void on_response_trailers(HttpHead& head) override {
    replacements_->apply(head.reason);
    for (HttpField& field : head.fields) {
      replacements_->apply(field.name);
      replacements_->apply(field.value);
    }
  }

  void on_server_message(BodyPiece& piece, bool is_last) override {
    replacements_->apply(piece, is_last, held_);
  }

  /// Deflate can grow a thousandfold.
  std::size_t largest_piece() const override { return inflater_ ? 1024 : SIZE_MAX; }
  bool has_failed() const override { return is_cut_short_ || (inflater_ && inflater_->has_failed()); }

 private:
  std::shared_ptr<const Replacements> replacements_;
  std::optional<Inflater> inflater_;
  std::optional<GrpcFraming> grpc_;
  std::optional<WideRange> range_;
  Strings held_;
  bool is_cut_short_ = false;
};

}  // namespace

void Replacements::add_secret(const std::string& secret, const std::string& shown) {
  if (secret.size() < control::Secret::shortest_scrubbed) return;
  const std::string prefix(control::public_prefix(secret));
  pairs_.push_back({secret, shown, prefix.size()});
  for (const std::size_t offset : {0U, 1U, 2U})
    pairs_.push_back({base64_within(secret, offset), base64_within(shown, offset),
                      prefix.empty() ? 0 : base64_within(prefix, offset).size()});
}

void Replacements::add(const std::string& text, const std::string& shown) {
  pairs_.push_back(
      {text, shown, static_cast<std::size_t>(std::ranges::mismatch(text, shown).in1 - text.begin())});
}

bool Replacements::keeps_length() const {
  return std::ranges::all_of(pairs_,
                             [](const auto& pair) { return pair.secret.size() == pair.shown.size(); }) &&
         (!shared_ || shared_->keeps_length());
}

std::size_t Replacements::longest() const {
  std::size_t size = shared_ ? shared_->longest() : 0;
  for (const auto& pair : pairs_) size = std::max(size, pair.secret.size());
  return size;
}

void Replacements::apply(std::string& text) const {
  BodyPiece piece(text);
  for (const Replacements* list = this; list != nullptr; list = list->shared_.get()) list->apply_own(piece);
  if (piece.text().data() != text.data()) text = std::move(piece.edit());
}

/// Each list holds back by itself, or a shared text inside one of our own would be replaced first.
void Replacements::apply(BodyPiece& piece, bool is_last, Strings& held) const {
  std::size_t depth = 0;
  for (const Replacements* list = this; list != nullptr; list = list->shared_.get()) {
    std::string& waiting = depth++ < held.size() ? held[depth - 1] : held.emplace_back();
    if (!waiting.empty()) piece.edit().insert(0, waiting);
    list->apply_own(piece);
    const std::size_t shown = piece.text().size() - (is_last ? 0 : list->undecided(piece.text()));
    waiting = piece.text().substr(shown);
    piece.keep(0, shown);
  }
}

void Replacements::apply_own(BodyPiece& piece) const {
  for (const auto& [secret, shown, public_size] : pairs_) {
    for (std::size_t at = 0; piece.text().size() >= at + secret.size(); at += shown.size()) {
      const std::string_view text = piece.text();
      const auto* found =
          static_cast<const char*>(memmem(text.data() + at, text.size() - at, secret.data(), secret.size()));
      if (found == nullptr) break;
      at = static_cast<std::size_t>(found - text.data());
      piece.edit().replace(at, secret.size(), shown);
    }
  }
}

/// The client sees how much is held back. If that told whether a text begins as the secret does, the secret
/// could be guessed a character at a time. So only its public prefix and its kind of characters count.
std::size_t Replacements::undecided(std::string_view text) const {
  std::size_t longest = 0;
  for (const auto& [secret, shown, public_size] : pairs_) {
    const std::string_view prefix(secret.data(), public_size);
    const bool is_token = std::ranges::all_of(secret, is_in_token);
    std::size_t size = 0;
    while (size < std::min(text.size(), secret.size() - 1)) {
      const std::string_view end = text.substr(text.size() - ++size);
      if (is_token ? !is_in_token(end[0]) : end[0] < ' ' || end[0] > '~') break;
      if (end.starts_with(prefix) || prefix.starts_with(end)) longest = std::max(longest, size);
    }
  }
  return longest;
}

std::unique_ptr<HttpFilter> make_scrubber(std::shared_ptr<const Replacements> replacements) {
  return std::make_unique<Scrubber>(std::move(replacements));
}

}  // namespace pvisor::engine
