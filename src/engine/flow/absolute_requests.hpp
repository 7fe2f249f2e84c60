#pragma once

#include "pvisor/engine/flow/upstream.hpp"
#include "pvisor/stream/stream.hpp"

namespace pvisor::engine {

/// Makes a connection to a parent proxy pass for one to the upstream's own server, by writing each request
/// again with an absolute URL. That always names the destination that was judged, and nothing but requests
/// gets through.
std::unique_ptr<Stream> as_absolute_requests(FlowContext& context, Upstream& upstream,
                                             std::unique_ptr<Stream> proxy);

}  // namespace pvisor::engine
