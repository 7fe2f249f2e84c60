#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pvisor/policy/rule.hpp"

namespace pvisor::control {

/// One of the user's own proxies.
struct ParentProxy {
  /// The first kind of SOCKS is given an address where we have one, and the second always the name.
  enum class Kind : std::uint8_t { http, socks5, socks5h };

  std::string host;
  std::uint16_t port = 0;
  Kind kind = Kind::http;
  std::optional<std::string> credentials;  ///< "user:password"
};
constexpr auto names_of(ParentProxy::Kind /*tag*/) { return spellings("http", "socks5", "socks5h"); }

/// What the proxy variables say. They choose the path of a flow that is already authorized.
struct ParentProxies {
  std::optional<ParentProxy> http;
  std::optional<ParentProxy> https;
  Strings bypass;  ///< Targets, from NO_PROXY.
};

}  // namespace pvisor::control
