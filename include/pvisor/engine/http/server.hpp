#pragma once

#include <memory>

#include "pvisor/engine/egress/egress.hpp"
#include "pvisor/engine/http/service.hpp"
#include "pvisor/event/roster.hpp"

namespace pvisor::http {

class Session;
class Trust;

/// Serves one run's clients.
class Server {
 public:
  /// `authorities` are the PEM certificates by which upstreams are verified.
  Server(egress::Egress& egress, Service service, std::string authorities);
  ~Server();

  void serve(Fd client);
  /// The workload has exited, so nobody waits for a tunnel any more.
  void wind_down();

 private:
  friend class Session;

  egress::Egress& egress_;
  Service service_;
  std::unique_ptr<Trust> trust_;
  Roster<Session> sessions_;
};

}  // namespace pvisor::http
