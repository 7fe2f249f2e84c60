#pragma once

#include <functional>

#include "pvisor/control/model_route.hpp"
#include "pvisor/engine/http/service.hpp"
#include "pvisor/record/ledger.hpp"

namespace pvisor::gateway {

struct Setup {
  std::string run_id;
  std::vector<policy::ModelRoute> routes;
  policy::CaptureLevel level = policy::CaptureLevel::dialogue;
  /// The key that the workload was given.
  std::string placeholder;
  /// Takes a line of gateway.jsonl.
  std::function<void(std::string)> capture;
};

/// Passes calls under /openai, /anthropic and /gemini to the route for their model, with the real key.
http::Service make_gateway(record::Ledger& ledger, Setup setup);

}  // namespace pvisor::gateway
