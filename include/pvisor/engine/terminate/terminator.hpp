#pragma once

#include "pvisor/engine/http/server.hpp"
#include "pvisor/engine/terminate/request_gate.hpp"
#include "pvisor/engine/tls/authority.hpp"

namespace pvisor::engine {

/// Serves a flow whose requests must be read: ends its TLS, if it has any, and hands it to the HTTP version
/// that both ends speak. As a Service does, it calls `done` at the end.
Pending terminate_flow(HttpServer& server, Authority& authority, RequestGate& gate, Stream& client,
                       UpstreamStream origin, Callback done);

}  // namespace pvisor::engine
