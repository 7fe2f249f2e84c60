#include "pvisor/engine/gateway/gateway.hpp"

#include "key_filter.hpp"
#include "model_call.hpp"
#include "pvisor/url/url.hpp"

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

std::string model_of(std::string_view path, const Json& request) {
  constexpr std::string_view mark = "/models/";
  if (const std::size_t at = path.find(mark); at != std::string_view::npos) {
    path.remove_prefix(at + mark.size());
    return std::string(path.substr(0, path.find_first_of(":/?")));
  }
  const auto named = request.find("model");
  return named != request.end() && named->is_string() ? named->get<std::string>() : "";
}

class Gateway {
 public:
  Gateway(record::Ledger& ledger, GatewayConfig config) : ledger_(ledger), config_(std::move(config)) {}

  RequestPlan plan(HttpHead& head) const {
    if (!has_placeholder(head)) return error_reply(401, "use the API key that this run's environment holds");
    ++ledger_.counters().sink_requests;
    const std::string_view path = std::string_view(head.target).substr(0, head.target.find('?'));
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
    return BufferBody{largest_request, [this, provider](HttpHead& whole, const std::string& body) {
                        return route_call(*provider, whole, body);
                      }};
  }

 private:
  bool has_placeholder(const HttpHead& head) const {
    return std::ranges::any_of(key_fields, [&](const char* name) {
      const std::string_view value = head.field(name).value_or("");
      return is_secret(value.substr(value.rfind(' ') + 1), config_.placeholder);
    });
  }

  std::variant<HttpReply, Forward> route_call(Provider provider, HttpHead& head,
                                              const std::string& body) const {
    const Json request = parse_bounded(body);
    const std::string model =
        model_of(provider == Provider::gemini || body.empty() ? head.target : "", request);
    const auto route = std::ranges::find_if(config_.routes, [&](const ModelRoute& candidate) {
      return candidate.provider == provider &&
             (candidate.matches(model) || (model.empty() && head.method == "GET"));
    });
    if (route == config_.routes.end()) {
      return error_reply(404, fmt::format("no {} route is for the model '{}'; add one to [[gateway.routes]]",
                                          name_of(provider), model.substr(0, 200)));
    }
    const Url url = Url::parse(route->upstream).value();
    FilterChain filters;
    filters.push_back(std::make_unique<KeyFilter>(*route));
    filters.push_back(std::make_unique<ModelCall>(ledger_, config_, *kept_, *route, head, model, body));

    // Nothing that the workload sent has a say in where the key goes.
    head.target = upstream_path(provider, url.path, head.target);
    for (const char* name : {"Connection", "Forwarded", "X-Forwarded-Host"}) head.remove(name);
    head.set("Host", url.authority);
    const policy::Rule grant{
        policy::Pattern::of(url.host.value()), {url.port}, {}, route->allow_private_ips, route->origin};
    return Forward{{{url.host.value(), url.port}, grant, {}, true}, url.tls, std::move(filters)};
  }

  record::Ledger& ledger_;
  GatewayConfig config_;
  /// For what the calls under way keep for the record. Past it, they pass whole and are kept in part.
  std::unique_ptr<Budget> kept_ = std::make_unique<Budget>(std::size_t{128} << 20);
};

}  // namespace

RequestHandler make_gateway(record::Ledger& ledger, GatewayConfig config) {
  return [gateway = std::make_shared<Gateway>(ledger, std::move(config))](HttpHead& head) {
    return gateway->plan(head);
  };
}

}  // namespace pvisor::engine
