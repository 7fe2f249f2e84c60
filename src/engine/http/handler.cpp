#include "pvisor/engine/http/handler.hpp"

#include <openssl/crypto.h>

#include "pvisor/base/error.hpp"

namespace pvisor::engine {

void FilterChain::request_head(HttpHead& head) const {
  for (const auto& filter : *this) filter->on_request_head(head);
}

void FilterChain::request_body(std::string_view piece) const {
  for (const auto& filter : *this) filter->on_request_body(piece);
}

bool FilterChain::response_head(HttpHead& head) const {
  return std::ranges::all_of(*this, [&](const auto& filter) { return filter->on_response_head(head); });
}

BodyPiece FilterChain::response_body(std::string_view text) const {
  BodyPiece piece(text);
  for (const auto& filter : *this) filter->on_response_body(piece);
  return piece;
}

std::string FilterChain::response_end() const {
  BodyPiece held_back;
  for (const auto& filter : *this) {
    filter->on_response_body(held_back);
    held_back.edit() += filter->on_response_end();
  }
  return std::move(held_back.edit());
}

void FilterChain::response_trailers(HttpHead& trailers) const {
  for (const auto& filter : *this) filter->on_response_trailers(trailers);
}

std::size_t FilterChain::largest_piece() const {
  std::size_t largest = SIZE_MAX;
  for (const auto& filter : *this) largest = std::min(largest, filter->largest_piece());
  return largest;
}

bool FilterChain::has_failed() const {
  return std::ranges::any_of(*this, [](const auto& filter) { return filter->has_failed(); });
}

void FilterChain::failure(const HttpReply& reply) const {
  for (const auto& filter : *this) filter->on_failure(reply);
}

HttpReply text_reply(unsigned status, std::string_view message) {
  return {status, fmt::format("pvisor: {}\n", printable(message)), {{"Content-Type", "text/plain"}}};
}

bool is_secret(std::string_view offered, std::string_view secret) {
  return offered.size() == secret.size() && CRYPTO_memcmp(offered.data(), secret.data(), secret.size()) == 0;
}

}  // namespace pvisor::engine
