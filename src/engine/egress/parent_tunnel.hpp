#pragma once

#include "pvisor/engine/egress/connector.hpp"

namespace pvisor::engine {

/// Asks the proxy at the other end of `connection` for a tunnel, and hands the connection back at its start.
Pending open_tunnel(Reactor& reactor, Connection connection, const control::ParentProxy& parent,
                    const policy::Destination& destination, std::function<void(Connection)> done);

}  // namespace pvisor::engine
