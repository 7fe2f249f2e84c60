#pragma once

#include "pvisor/engine/egress/dialer.hpp"
#include "pvisor/engine/flow/service.hpp"
#include "pvisor/engine/http/handler.hpp"
#include "pvisor/engine/http/origin_connection.hpp"
#include "pvisor/engine/tls/trust_store.hpp"
#include "pvisor/event/task_set.hpp"

namespace pvisor::engine {

/// What a run's HTTP connections share. It must outlive them.
struct HttpServer {
  FlowContext& context;
  Dialer& dialer;
  TrustStore& trust;
  TaskSet<OriginConnection> origins{context.reactor};
};

/// A connection to an origin that has been made already.
struct OpenOrigin {
  UpstreamStream server;
  bool tls = false;
};

/// Serves HTTP/1 to one client, as a Service does, and passes each request on to wherever `handler` says.
Pending serve_http1(HttpServer& server, RequestHandler handler, Stream& client,
                    std::optional<OpenOrigin> origin, Callback done);
Service make_http_service(HttpServer& server, RequestHandler handler);

}  // namespace pvisor::engine
