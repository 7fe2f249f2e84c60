#pragma once

#include "pvisor/base/text.hpp"
#include "pvisor/control/parent_proxy.hpp"
#include "pvisor/control/resolver_settings.hpp"

/// How the caller reaches the network, which the engine must copy.
namespace pvisor::launcher {

control::ResolverSettings read_resolver_settings();

/// From HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY, in either letter case.
control::ParentProxies read_parent_proxies();
/// Whether a variable tells a program to use a proxy.
bool is_proxy_variable(std::string_view name);

}  // namespace pvisor::launcher
