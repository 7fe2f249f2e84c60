#pragma once

#include "pvisor/control/model_route.hpp"
#include "pvisor/engine/http/handler.hpp"
#include "redactor.hpp"

namespace pvisor::engine {

/// The fields in which the providers take a key. The first three are in the order of control::Provider.
constexpr std::array key_fields{"Authorization", "X-Api-Key", "X-Goog-Api-Key", "Api-Key"};

/// Puts a route's real key into the request, and keeps it out of the response.
class KeyFilter final : public HttpFilter {
 public:
  explicit KeyFilter(const control::ModelRoute& route) : route_(route), redactor_(route.api_key) {}

  void on_request_head(HttpHead& head) override;
  bool on_response_head(HttpHead& head) override;
  std::string on_response_body(std::string piece) override { return redactor_.pass(piece); }
  std::string on_response_end() override { return redactor_.finish(); }

 private:
  const control::ModelRoute& route_;
  Redactor redactor_;
};

}  // namespace pvisor::engine
