#pragma once

#include "pvisor/policy/rule.hpp"

namespace pvisor::policy {

/// METHODS URL
Rule parse_request_rule(std::string_view text);

}  // namespace pvisor::policy
