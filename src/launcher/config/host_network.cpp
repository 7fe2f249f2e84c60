#include "pvisor/launcher/config/host_network.hpp"

#include "pvisor/base/error.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/url/url.hpp"

namespace pvisor::launcher {
namespace {

/// The lower-case one wins, as in curl.
std::optional<std::string> either_case(const char* upper) {
  const auto lower = places::variable(lowercase(upper).c_str());
  return lower ? lower : places::variable(upper);
}

std::optional<control::ParentProxy> read_proxy(const char* name) {
  const auto value = either_case(name);
  if (!value) return std::nullopt;
  const std::string text(trim(*value));
  const auto url = Url::parse(text.find("://") == std::string::npos ? "http://" + text : text);
  // The value is not shown, since it may hold a password.
  if (!url || !url->host || url->tls)
    throw failure("{} is not a proxy that pvisor can use", name)
        .with_remedy("set it to http://[USER:PASSWORD@]HOST:PORT, or unset it");
  return control::ParentProxy{url->host->to_string(), url->port,
                              url->credentials ? basic_authorization(*url->credentials) : ""};
}

/// A name in NO_PROXY covers those below it too.
Strings bypass_targets(std::string_view list) {
  Strings targets;
  for (std::string_view entry : split(list, ", \t")) {
    if (entry.starts_with("*.")) entry.remove_prefix(1);
    if (entry.starts_with('.')) entry.remove_prefix(1);
    try {
      const bool is_name = policy::Target::parse(entry).host.kind == policy::Pattern::Kind::name;
      targets.emplace_back(entry);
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
  if (!proxies.http)
    proxies.http = proxies.https && !either_case("ALL_PROXY").value_or("").starts_with("http://")
                       ? std::nullopt
                       : read_proxy("ALL_PROXY");
  if (!proxies.https && either_case("ALL_PROXY").value_or("").starts_with("http://"))
    proxies.https = read_proxy("ALL_PROXY");
  return proxies;
}

bool is_proxy_variable(std::string_view name) {
  return contains(spellings("http_proxy", "https_proxy", "all_proxy", "ftp_proxy", "no_proxy",
                            "npm_config_proxy", "npm_config_https_proxy", "npm_config_noproxy",
                            "yarn_http_proxy", "yarn_https_proxy", "pip_proxy", "cargo_http_proxy"),
                  lowercase(name));
}

}  // namespace pvisor::launcher
