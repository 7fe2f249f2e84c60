#pragma once

#include "pvisor/control/model_route.hpp"
#include "pvisor/engine/flow/context.hpp"
#include "pvisor/engine/secrets/scrubber.hpp"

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

/// Routes and records calls to models. It must outlive the filters that it makes.
class Gateway {
 public:
  Gateway(FlowContext& context, GatewayConfig config);

  /// Passes a call under /openai, /anthropic or /gemini to the route for its model, with the real key.
  RequestPlan plan(HttpHead& head);
  /// For a request to a provider's own host. Nothing for any other. `secrets` are kept out of the record.
  std::unique_ptr<HttpFilter> capture(const policy::Request& request,
                                      std::shared_ptr<const Replacements> secrets);

 private:
  bool take_placeholder(HttpHead& head) const;
  const control::ModelRoute* route_for(control::Provider provider, const std::string& model,
                                       const HttpHead& head) const;
  std::variant<HttpReply, Forward> route_call(control::Provider provider, HttpHead& head,
                                              const std::string& body);

  FlowContext& context_;
  GatewayConfig config_;
  std::shared_ptr<Replacements> keys_ = std::make_shared<Replacements>();
  /// For what the calls under way keep for the record. Past it, they pass whole and are kept in part.
  Budget kept_{std::size_t{128} << 20};
};

}  // namespace pvisor::engine
