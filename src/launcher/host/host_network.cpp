#include "pvisor/launcher/host/host_network.hpp"

#include "pvisor/base/error.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/url/url.hpp"
#include "pvisor/url_path/path.hpp"

namespace pvisor::launcher {
namespace {

/// The lower-case one wins, as in curl.
std::optional<std::string> either_case(const char* upper) {
  const auto lower = places::variable(lowercase(upper).c_str());
  return lower ? lower : places::variable(upper);
}

/// As curl reads it: the user and the password may hold anything, escaped or not.
std::optional<control::ParentProxy> parse_proxy(std::string_view text) {
  using Kind = control::ParentProxy::Kind;
  const std::size_t scheme_end = text.find("://");
  const bool has_scheme = scheme_end < text.find('@');
  const auto kind = has_scheme ? from_name<Kind>(lowercase(text.substr(0, scheme_end))) : Kind::http;
  if (has_scheme) text.remove_prefix(scheme_end + 3);
  const std::size_t at = text.rfind('@');
  const auto url = Url::parse("http://" + std::string(text.substr(at + 1)));
  if (!kind || !url || !url->host) return std::nullopt;
  const bool has_port = contains(url->authority.substr(url->authority.rfind(']') + 1), ':');
  control::ParentProxy proxy{url->host->to_string(),
                             has_port || kind == Kind::http ? url->port : std::uint16_t{1080}, *kind};
  if (at == std::string_view::npos) return proxy;
  proxy.credentials = percent_decode(text.substr(0, at)) + (contains(text.substr(0, at), ':') ? "" : ":");
  return proxy;
}

std::optional<control::ParentProxy> read_proxy(const char* name) {
  const auto value = either_case(name);
  if (!value) return std::nullopt;
  if (auto proxy = parse_proxy(trim(*value))) return proxy;
  // The value is not shown, since it may hold a password.
  throw failure("{} is not a proxy that pvisor can use", name)
      .with_remedy(
          "set it to http://[USER:PASSWORD@]HOST:PORT, or likewise with socks5 or socks5h, or unset it");
}

/// A CIDR may be written with any address in it.
std::string without_host_bits(std::string_view entry) {
  const std::size_t slash = entry.find('/');
  const auto address =
      slash == std::string_view::npos ? std::nullopt : IpAddress::parse(entry.substr(0, slash));
  const auto prefix = address ? parse_number(entry.substr(slash + 1)) : std::nullopt;
  if (!address || !prefix || *prefix > address->bits()) return std::string(entry);
  return fmt::format("{}/{}", address->masked(static_cast<unsigned>(*prefix)).to_string(), *prefix);
}

/// A name in NO_PROXY covers those below it too.
Strings bypass_targets(std::string_view list) {
  Strings targets;
  for (std::string_view entry : split(list, ", \t")) {
    if (entry.starts_with("*.")) entry.remove_prefix(1);
    if (entry.starts_with('.')) entry.remove_prefix(1);
    try {
      const bool is_name =
          policy::Target::parse(without_host_bits(entry)).host.kind == policy::Pattern::Kind::name;
      targets.push_back(without_host_bits(entry));
      if (is_name) targets.push_back("*." + std::string(entry));
    } catch (const Error&) {
      continue;  // Each tool has its own dialect. What we can't read goes through the proxy.
    }
  }
  return targets;
}

}  // namespace

control::ParentProxies read_parent_proxies() {
  const std::string bypass = either_case("NO_PROXY").value_or("");
  if (contains(split(bypass, ", \t"), "*")) return {};
  control::ParentProxies proxies{read_proxy("HTTP_PROXY"), read_proxy("HTTPS_PROXY"), bypass_targets(bypass)};
  // Beside one of those, an ALL_PROXY that we can't use is likely meant for other programs.
  const auto all = proxies.http || proxies.https ? parse_proxy(trim(either_case("ALL_PROXY").value_or("")))
                                                 : read_proxy("ALL_PROXY");
  if (!proxies.http) proxies.http = all;
  if (!proxies.https) proxies.https = all;
  return proxies;
}

bool is_proxy_variable(std::string_view name) {
  return contains(spellings("http_proxy", "https_proxy", "all_proxy", "ftp_proxy", "no_proxy",
                            "npm_config_proxy", "npm_config_https_proxy", "npm_config_noproxy",
                            "yarn_http_proxy", "yarn_https_proxy", "pip_proxy", "cargo_http_proxy"),
                  lowercase(name));
}

}  // namespace pvisor::launcher
