#pragma once

#include "pvisor/control/model_route.hpp"
#include "pvisor/engine/http/handler.hpp"

namespace pvisor::engine {

/// The fields in which the providers take a key. The first three are in the order of control::Provider.
constexpr std::array key_fields{"Authorization", "X-Api-Key", "X-Goog-Api-Key", "Api-Key"};

/// Puts a route's real key into the request, in place of any other.
class KeyFilter final : public HttpFilter {
 public:
  explicit KeyFilter(const control::ModelRoute& route) : route_(route) {}

  void on_request_head(HttpHead& head) override {
    for (const char* name : key_fields) head.remove(name);

    if (route_.api_key.empty()) return;
    head.set(key_fields.at(static_cast<std::size_t>(route_.provider)),
             (route_.provider == control::Provider::openai ? "Bearer " : "") + route_.api_key);
  }

 private:
  const control::ModelRoute& route_;
};

}  // namespace pvisor::engine
