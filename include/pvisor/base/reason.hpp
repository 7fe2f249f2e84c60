#pragma once

#include "pvisor/base/text.hpp"

namespace pvisor {

/// Why something was denied. The one list behind the log, the counters and run.json.
enum class Reason : std::uint8_t {
  no_network,
  explicit_deny,
  not_in_allowlist,
  port_not_allowed,
  transport_not_allowed,
  forbidden_address,
  private_address,
  name_mismatch,
  invalid_name,
  flow_limit,
  dns_limit,
  unsupported_protocol,
  unix_socket,
  request_not_allowed,
  ambiguous_request,
  secret_misplaced,
  foreign_credential,
  unanswered,
};

constexpr auto names_of(Reason /*tag*/) {
  return spellings("no-network", "explicit-deny", "not-in-allowlist", "port-not-allowed",
                   "transport-not-allowed", "forbidden-address", "private-address", "name-mismatch",
                   "invalid-name", "flow-limit", "dns-limit", "unsupported-protocol", "unix-socket",
                   "request-not-allowed", "ambiguous-request", "secret-misplaced", "foreign-credential",
                   "unanswered");
}

}  // namespace pvisor
