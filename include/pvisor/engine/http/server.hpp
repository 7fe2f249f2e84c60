#pragma once

#include "pvisor/engine/egress/dialer.hpp"
#include "pvisor/engine/flow/service.hpp"
#include "pvisor/engine/http/handler.hpp"
#include "pvisor/engine/tls/trust_store.hpp"

namespace pvisor::engine {

/// An HTTP/1 server that passes each request on to wherever `handler` says. The result must outlive its
/// clients.
Service make_http_service(FlowContext& context, Dialer& dialer, TrustStore& trust, RequestHandler handler);

}  // namespace pvisor::engine
