#pragma once

#include "pvisor/base/json.hpp"
#include "pvisor/control/model_route.hpp"

/// What the gateway knows of each provider's JSON. It reads for the record only, and changes nothing.
namespace pvisor::engine {

/// Null if `text` is not JSON, or is nested or branched beyond any real call.
Json parse_bounded(std::string_view text);

/// From the path or the query, or else from a JSON or multipart body of any size. Empty if it names none.
std::string model_of(control::Provider provider, std::string_view target, std::string_view body);

/// A reply as one value: a plain one parsed, and a streamed one put together as if it had been plain.
Json read_reply(control::Provider provider, std::string_view body);

struct Usage {
  std::optional<std::uint64_t> input_tokens;
  std::optional<std::uint64_t> output_tokens;
};
Usage usage_of(const Json& reply);

/// Only the members of a request or reply that hold what was said.
Json dialogue_of(const Json& message);

}  // namespace pvisor::engine
