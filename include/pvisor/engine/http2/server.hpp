#pragma once

#include "pvisor/engine/http/server.hpp"

namespace pvisor::engine {

/// Serves HTTP/2 to one client, as a Service does. Every request that `handler` passes goes to `origin`,
/// which speaks HTTP/2 too.
Pending serve_http2(HttpServer& server, RequestHandler handler, Stream& client, OpenOrigin origin,
                    Callback done);

}  // namespace pvisor::engine
