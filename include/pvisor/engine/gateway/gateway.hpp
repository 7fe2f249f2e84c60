#pragma once

#include <functional>

#include "pvisor/control/model_route.hpp"
#include "pvisor/engine/http/handler.hpp"
#include "pvisor/record/ledger.hpp"

namespace pvisor::engine {

struct GatewayConfig {
  std::string run_id;
  std::vector<control::ModelRoute> routes;
  control::CaptureLevel level = control::CaptureLevel::dialogue;
  /// The key that the workload was given.
  std::string placeholder;
  /// Takes a line of gateway.jsonl.
  std::function<void(std::string)> capture;
};

/// Passes calls under /openai, /anthropic and /gemini to the route for their model, with the real key.
RequestHandler make_gateway(record::Ledger& ledger, GatewayConfig config);

}  // namespace pvisor::engine
