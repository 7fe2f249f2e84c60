#pragma once

#include <string>
#include <vector>

namespace pvisor {

/// One `key=value` of a request's query. The views point into the target.
struct QueryParameter {
  std::string_view text;
  std::string key;  ///< Decoded.
  std::string_view value;
};

/// Some servers part them at a semicolon too.
std::vector<QueryParameter> parameters_of(std::string_view target);

}  // namespace pvisor
