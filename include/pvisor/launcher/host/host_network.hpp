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

/// Each names a file of authorities. Most take the place of a program's own store.
inline constexpr std::array trust_variables{"SSL_CERT_FILE",
                                            "CURL_CA_BUNDLE",
                                            "REQUESTS_CA_BUNDLE",
                                            "PIP_CERT",
                                            "GIT_SSL_CAINFO",
                                            "CARGO_HTTP_CAINFO",
                                            "AWS_CA_BUNDLE",
                                            "npm_config_cafile",
                                            "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
                                            "NODE_EXTRA_CA_CERTS",
                                            "DENO_CERT",
                                            "NIX_SSL_CERT_FILE",
                                            "HTTPLIB2_CA_CERTS",
                                            "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE"};

}  // namespace pvisor::launcher
