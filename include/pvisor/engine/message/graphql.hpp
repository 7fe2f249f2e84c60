#pragma once

#include <string_view>

namespace pvisor::engine {

/// Whether a JSON body is one GraphQL request, or a batch of them, in which every operation is a query.
/// Anything that it can't be sure of is not.
bool has_only_graphql_queries(std::string_view body);

}  // namespace pvisor::engine
