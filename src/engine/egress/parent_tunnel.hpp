#pragma once

#include "pvisor/engine/egress/connector.hpp"

namespace pvisor::engine {

/// Asks the permit's parent, at the other end of `connection`, for a tunnel, and hands the connection back at
/// its start. Where the proxy's rules forbid the tunnel, the error's number is EACCES.
Pending open_tunnel(Reactor& reactor, Connection connection, const Permit& permit,
                    std::function<void(Connection)> done);

}  // namespace pvisor::engine
