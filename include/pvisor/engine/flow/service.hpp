#pragma once

#include "pvisor/base/address.hpp"
#include "pvisor/engine/flow/context.hpp"
#include "pvisor/stream/stream.hpp"

namespace pvisor::engine {

/// One of pvisor's own servers. It serves `client`, who dialled `dialled`, until the result is destroyed, and
/// calls `done` once it has closed the stream.
using Service = std::function<Pending(Stream& client, const Endpoint& dialled, Callback done)>;

}  // namespace pvisor::engine
