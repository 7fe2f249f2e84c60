#pragma once

#include "pvisor/engine/dns/nameserver.hpp"
#include "pvisor/engine/flow/service.hpp"

namespace pvisor::engine {

/// DNS over TCP: each message behind a 2-byte length. It answers one query at a time and reads no more until
/// the reply has gone, so a client that never reads holds one reply.
Service make_dns_service(FlowContext& context, Nameserver& nameserver);

}  // namespace pvisor::engine
