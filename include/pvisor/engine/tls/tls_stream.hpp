#pragma once

#include "pvisor/engine/tls/trust_store.hpp"
#include "pvisor/policy/host.hpp"
#include "pvisor/stream/budget.hpp"
#include "pvisor/stream/stream.hpp"

namespace pvisor::engine {

/// TLS on `transport`, as a client. Nothing that is written leaves before the server's certificate has been
/// verified for `server`.
std::unique_ptr<Stream> connect_tls(Reactor& reactor, Budget& budget, std::unique_ptr<Stream> transport,
                                    TrustStore& trust, const policy::Host& server);

}  // namespace pvisor::engine
