#pragma once

#include "pvisor/engine/dispatch/dispatcher.hpp"
#include "pvisor/event/task_set.hpp"

namespace pvisor::engine {

/// The guest's connections that reach us as kernel sockets: through the broker, or to a port that we listen
/// on.
class SocketClients {
 public:
  /// Where a client's own socket is. Only for one in our network namespace can we see that it has left.
  enum class Origin { our_network, guest_network };

  explicit SocketClients(FlowContext& context) : context_(context), clients_(context.reactor) {}

  /// Closes the socket if `backend` is a refusal.
  void serve(Fd socket, Backend backend, Origin origin);

 private:
  FlowContext& context_;
  TaskSet<Operation> clients_;
};

}  // namespace pvisor::engine
