#include "pvisor/engine/gateway/gateway.hpp"

#include "key_filter.hpp"
#include "model_call.hpp"
#include "pvisor/engine/http/framing.hpp"
#include "pvisor/url/url.hpp"
#include "pvisor/url_path/query.hpp"

namespace pvisor::engine {
namespace {

using control::ModelRoute;
using control::Provider;

constexpr std::size_t largest_request = std::size_t{32} << 20;

/// In the shape that all three providers' SDKs show to their callers.
HttpReply error_reply(unsigned status, const std::string& message) {
  const Json body{{"type", "error"},
                  {"error", {{"type", "pvisor_error"}, {"code", status}, {"message", "pvisor: " + message}}}};
  return {status, to_text(body), {{"Content-Type", "application/json"}}};
}

/// Whether a server could take the path to lie outside the route's own.
bool may_escape(std::string_view path) {
  const std::string lower = lowercase(path);
  return std::ranges::any_of(std::array{"..", "//", "\\", "%2e", "%2f", "%5c", "%25", "#"},
                             [&](const char* mark) { return lower.find(mark) != std::string::npos; });
}

bool is_version(std::string_view segment) {
  return segment.size() > 1 && segment[0] == 'v' && segment[1] >= '0' && segment[1] <= '9';
}

/// `base` is the upstream's path, which may or may not include the API's version.
std::string upstream_path(Provider provider, std::string_view base, std::string_view rest) {
  while (base.ends_with('/')) base.remove_suffix(1);
  const bool has_version =
      provider == Provider::openai ? !base.empty() : is_version(base.substr(base.rfind('/') + 1));
  if (has_version && is_version(rest.substr(1)))
    rest.remove_prefix(std::min(rest.find_first_of("/?", 1), rest.size()));
  return std::string(base).append(rest);
}

}  // namespace

Gateway::Gateway(FlowContext& context, GatewayConfig config) : context_(context), config_(std::move(config)) {
  for (const ModelRoute& route : config_.routes)
    keys_->add_secret(route.api_key, std::string(route.api_key.size(), '*'));
}

RequestPlan Gateway::plan(HttpHead& head) {
  if (!take_placeholder(head)) return error_reply(401, "use the API key that this run's environment holds");
  ++context_.ledger.counters().sink_requests;
  const std::string_view path = head.path();
  const std::size_t second_slash = path.find('/', 1);
  const auto provider = path.starts_with('/') && second_slash != std::string_view::npos
                            ? from_name<Provider>(path.substr(1, second_slash - 1))
                            : std::nullopt;
  if (!provider || may_escape(path))
    return error_reply(404, "the gateway serves plain paths under /openai, /anthropic and /gemini");
  if (!contains(spellings("GET", "POST", "PUT", "PATCH", "DELETE"), head.method))
    return error_reply(405, "the gateway does not pass this method");
  // Its replies could end only with the connection, where one that was cut short looks whole.
  if (!head.version_1_1) return error_reply(505, "the gateway needs HTTP/1.1");
  head.target.erase(0, second_slash);
  // Some SDKs take the base URL to hold the version.
  if (provider != Provider::openai && !is_version(head.target.substr(1)) &&
      !head.target.starts_with("/upload/") && !head.target.starts_with("/api/"))
    head.target.insert(0, provider == Provider::anthropic ? "/v1" : "/v1beta");
  if (head.upgrade)
    return std::visit([](auto&& plan) -> RequestPlan { return std::forward<decltype(plan)>(plan); },
                      route_call(*provider, head, ""));
  return BufferBody{largest_request, [this, provider](HttpHead& whole, const std::string& body) {
                      return route_call(*provider, whole, body);
                    }};
}

/// Gemini also takes a key in the query, from which it is removed.
bool Gateway::take_placeholder(HttpHead& head) const {
  for (const QueryParameter& parameter : parameters_of(head.target)) {
    if (parameter.key != "key") continue;
    if (!is_secret(parameter.value, config_.placeholder)) return false;
    const auto at = static_cast<std::size_t>(parameter.text.data() - head.target.data());
    head.target.erase(parameter.text.end() == std::string_view(head.target).end() ? at - 1 : at,
                      parameter.text.size() + 1);
    return true;
  }
  return std::ranges::any_of(key_fields, [&](const char* name) {
    const std::string_view value = head.field(name).value_or("");
    return is_secret(value.substr(value.rfind(' ') + 1), config_.placeholder);
  });
}

/// A call that names no model, as for a file or a batch, is passed on where only one upstream can be meant.
const ModelRoute* Gateway::route_for(Provider provider, const std::string& model,
                                     const HttpHead& head) const {
  std::vector<const ModelRoute*> routes;
  for (const ModelRoute& route : config_.routes) {
    if (route.provider == provider && route.matches(model)) return &route;
    if (route.provider == provider) routes.push_back(&route);
  }
  const bool all_agree = std::ranges::all_of(routes, [&](const ModelRoute* route) {
    return route->upstream == routes[0]->upstream && route->api_key == routes[0]->api_key;
  });
  return model.empty() && !routes.empty() && (all_agree || head.method == "GET") ? routes[0] : nullptr;
}

std::variant<HttpReply, Forward> Gateway::route_call(Provider provider, HttpHead& head,
                                                     const std::string& body) {
  const std::string model = model_of(provider, head.target, body);
  const ModelRoute* route = route_for(provider, model, head);
  if (route == nullptr && model.empty())
    return error_reply(
        404,
        fmt::format(
            "this call names no model, and no one {} route is for it; add one named * to [[gateway.routes]]",
            name_of(provider)));
  if (route == nullptr)
    return error_reply(404, fmt::format("no {} route is for the model '{}'; add one to [[gateway.routes]]",
                                        name_of(provider), model.substr(0, 200)));
  const Url url = Url::parse(route->upstream).value();
  const policy::Destination destination{url.host.value(), url.port};
  ModelCall::Subject subject{provider, route->models, model, head.method, head.target};

  // Nothing that the workload sent has a say in where the key goes.
  head.target = upstream_path(provider, url.path, head.target);
  for (const char* name : {"Connection", "Forwarded", "X-Forwarded-Host"}) head.remove(name);
  head.set("Host", url.authority);
  const policy::Request request{destination, url.tls, head.method, std::string(head.path())};
  policy::Verdict verdict = context_.judge.admit_request(request, true);
  if (verdict.needs_graphql_queries) verdict = {Reason::request_not_allowed, verdict.rule};
  if (context_.judge.has_request_rules(destination) && find_override(head))
    verdict = {Reason::ambiguous_request};
  if (!verdict.allowed()) {
    record::Event event = record::Event::about(request).with(verdict);
    event.status = 403;
    context_.ledger.record_decision(std::move(event));
    return denial_reply(request.to_string(), *verdict.denial);
  }
  FilterChain filters;
  filters.push_back(std::make_unique<KeyFilter>(*route));
  filters.push_back(make_scrubber(keys_));
  filters.push_back(std::make_unique<ModelCall>(context_.ledger, config_, kept_, std::move(subject), keys_));
  const policy::Rule grant{
      policy::Pattern::of(destination.host), {url.port}, {}, route->allow_private_ips, route->origin};
  return Forward{{destination, grant, {}, true}, url.tls, std::move(filters)};
}

std::unique_ptr<HttpFilter> Gateway::capture(const policy::Request& request,
                                             std::shared_ptr<const Replacements> secrets) {
  const auto provider = control::provider_at(request.destination.host.to_string());
  // These hosts also serve sign-ins and telemetry.
  const bool is_call = is_version(request.path.substr(1)) || request.path.ends_with("/responses");
  if (!provider || !is_call || request.path.find("/oauth/") != std::string::npos) return nullptr;
  return std::make_unique<ModelCall>(
      context_.ledger, config_, kept_,
      ModelCall::Subject{*provider, std::nullopt, "", request.method, request.path}, std::move(secrets));
}

}  // namespace pvisor::engine
