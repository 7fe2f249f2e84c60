#pragma once

#include <memory>

#include "pvisor/engine/egress/egress.hpp"
#include "pvisor/engine/http/service.hpp"
#include "pvisor/event/task_set.hpp"

namespace pvisor::engine {

class HttpConnection;
class TrustStore;

/// Serves one run's clients.
class HttpServer {
 public:
  /// `authorities` are the PEM certificates by which upstreams are verified.
  HttpServer(Egress& egress, HttpService service, std::string authorities);
  ~HttpServer();

  void serve(Fd client);
  /// The workload has exited, so nobody waits for a tunnel any more.
  void wind_down();

 private:
  friend class HttpConnection;

  Egress& egress_;
  HttpService service_;
  std::unique_ptr<TrustStore> trust_;
  TaskSet<HttpConnection> sessions_;
};

}  // namespace pvisor::engine
