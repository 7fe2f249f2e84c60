#pragma once

#include <functional>

#include "pvisor/engine/egress/permit.hpp"
#include "pvisor/event/reactor.hpp"

namespace pvisor::engine {

struct Connection {
  Watch socket;  ///< Empty on failure.
  Endpoint endpoint;
  int error_number = 0;
  std::string error;
  bool is_tunnel = true;  ///< Otherwise it is to a parent proxy that takes only absolute HTTP requests.
};

/// The only place where a socket is pointed at the outside world.
class Connector {
 public:
  virtual ~Connector() = default;
  /// Calls back once, later.
  virtual Pending connect(const Permit& permit, std::function<void(Connection)> done) = 0;
};

/// Tries the permit's endpoints in order, each 250 ms after the one before or as soon as that fails, and
/// keeps the first to answer. Through a parent proxy, it then asks for a tunnel. If that is forbidden for a
/// port of plain HTTP, it connects again and asks for none.
std::unique_ptr<Connector> make_socket_connector(Reactor& reactor);

}  // namespace pvisor::engine
