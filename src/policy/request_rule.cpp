#include "request_rule.hpp"

#include "pvisor/base/error.hpp"
#include "pvisor/url_path/path.hpp"

namespace pvisor::policy {
namespace {

struct SpelledRequest {
  Strings methods;
  bool tls = true;
  Target target;
  std::string_view path;
};

/// Where the URL begins, after the methods.
std::size_t url_start(std::string_view text) { return text.find_last_of(" \t", text.find("://")) + 1; }

SpelledRequest read_spelled(std::string_view text) {
  text = trim(text);
  std::string_view url = text.substr(url_start(text));
  SpelledRequest spelled;
  for (const std::string_view word : split(text.substr(0, url_start(text)), ", \t")) {
    std::string method(word);
    std::ranges::transform(method, method.begin(),
                           [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
    if (method != "*" && method.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ-_") != std::string::npos)
      throw failure("'{}' is not an HTTP method", word)
          .with_remedy("write methods and then a URL, as in 'GET,HEAD https://example.com/**'");
    spelled.methods.push_back(std::move(method));
  }
  const std::string scheme = lowercase(url.substr(0, url.find("://")));
  url.remove_prefix(scheme.size() + 3);
  const std::string_view authority = url.substr(0, url.find_first_of("/?#"));
  if ((scheme != "http" && scheme != "https") || contains(authority, '@') || spelled.methods.empty())
    fail("a request is a method and an http or https URL with no password, as in 'GET https://example.com/'");
  spelled.tls = scheme == "https";
  spelled.target = Target::parse(authority);
  if (!spelled.target.port) spelled.target.port = spelled.tls ? 443 : 80;
  spelled.path = url.substr(authority.size());
  return spelled;
}

std::string spell_url(bool tls, const std::string& host, std::uint16_t port, std::string_view path) {
  const std::string with_port = spell_target(host, port, false);
  return fmt::format("{}://{}{}", tls ? "https" : "http",
                     port == (tls ? 443 : 80) ? with_port.substr(0, with_port.rfind(':')) : with_port, path);
}

bool includes(const Pattern& outer, const Pattern& inner) {
  if (outer.kind == Pattern::Kind::network || inner.kind == Pattern::Kind::network)
    return outer.kind == inner.kind && outer.network.prefix <= inner.network.prefix &&
           outer.network.contains(inner.network.base);
  return (outer.kind == inner.kind && outer.name == inner.name) ||
         (outer.kind == Pattern::Kind::suffix && inner.name.ends_with("." + outer.name));
}

}  // namespace

bool is_request_target(std::string_view text) {
  return text.find("://") != std::string_view::npos && url_start(trim(text)) > 0;
}

Rule parse_request_rule(std::string_view text) {
  SpelledRequest spelled = read_spelled(text);
  if (contains(spelled.methods, "*")) spelled.methods.clear();
  if (spelled.path.empty())
    throw failure("'{}' has no path", trim(text))
        .with_remedy("end it with /** for every path, or with / for that one");
  if (spelled.path.find_first_of(" \t") != std::string_view::npos)
    throw failure("'{}' has more after its URL", trim(text))
        .with_remedy("give each URL its own rule, and write a space in a path as %20");
  return {.host = spelled.target.host,
          .ports = {*spelled.target.port},
          .request = RequestPattern{spelled.methods, spelled.tls, normal_path_pattern(spelled.path)}};
}

Request Request::parse(std::string_view text) {
  const SpelledRequest spelled = read_spelled(text);
  const auto host = Host::parse(spelled.target.host.to_string());
  if (!host || spelled.methods.size() != 1 || spelled.methods[0] == "*")
    throw failure("'{}' is not one request", trim(text))
        .with_remedy("write one method and one host, as in 'GET https://example.com/'");
  const std::string_view path = spelled.path.substr(0, spelled.path.find('?'));
  return {
      {*host, *spelled.target.port}, spelled.tls, spelled.methods[0], path.empty() ? "/" : std::string(path)};
}

std::string Request::to_string() const {
  return method + ' ' + spell_url(tls, destination.host.to_string(), destination.port, path);
}

std::string Rule::target() const {
  if (!request) return spell_target(host.to_string(), ports.empty() ? 0 : ports[0], false);
  return (request->methods.empty() ? "*" : join(request->methods, ",")) + ' ' +
         spell_url(request->tls, host.to_string(), ports.at(0), request->path);
}

bool overlap(const Rule& one, const Rule& other) {
  return (includes(one.host, other.host) || includes(other.host, one.host)) &&
         (one.ports.empty() ||
          std::ranges::any_of(one.ports, [&](std::uint16_t port) { return other.covers(port); }));
}

bool is_covered(const Rule& inner, const std::vector<Rule>& outer) {
  return std::ranges::any_of(outer, [&](const Rule& rule) {
    return includes(rule.host, inner.host) && rule.covers(inner.ports.at(0));
  });
}

void check_request_rules(const Layer& layer) {
  for (const Rule& narrow : layer.allow) {
    for (const Rule& whole : narrow.request ? std::span(layer.allow) : std::span<const Rule>()) {
      if (whole.request || whole.is_implied || !overlap(whole, narrow) || !includes(whole.host, narrow.host))
        continue;
      throw failure("{} allows only some requests, and {} allows all of that host and port",
                    narrow.to_string(), whole.to_string())
          .with_remedy("leave out one of them");
    }
  }
}

}  // namespace pvisor::policy
