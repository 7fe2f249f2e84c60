#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pvisor/policy/rule.hpp"

namespace pvisor::control {

/// One of the user's own HTTP proxies.
struct ParentProxy {
  std::string host;
  std::uint16_t port = 0;
  std::string authorization;  ///< The value of Proxy-Authorization, if any.
};

/// What the proxy variables say. They choose the path of a flow that is already authorized.
struct ParentProxies {
  std::optional<ParentProxy> http;
  std::optional<ParentProxy> https;
  Strings bypass;  ///< Targets, from NO_PROXY.
};

}  // namespace pvisor::control
