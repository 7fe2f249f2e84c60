#pragma once

#include <map>

#include "pvisor/engine/egress/egress.hpp"
#include "pvisor/event/channel.hpp"

namespace pvisor::engine {

/// The engine's side of the seccomp broker: it dials on request, and relays the sockets that it is then
/// given.
class BrokerPort {
 public:
  BrokerPort(Egress& egress, Fd channel);

  /// The workload has exited, so nobody waits for a dial any more.
  void wind_down();

 private:
  struct Waiting {
    Pending dial;
    std::unique_ptr<Upstream> upstream;
  };

  void on_message(Message message);
  void on_opened(std::uint32_t id, Opened opened);

  Egress& egress_;
  Channel channel_;
  bool opening_ = true;
  std::map<std::uint32_t, Waiting> waiting_;
  TaskSet<Operation> flows_;
  TaskSet<Operation> resolvers_;
};

}  // namespace pvisor::engine
