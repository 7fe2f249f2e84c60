#pragma once

#include <list>
#include <optional>

#include "pvisor/base/address.hpp"
#include "pvisor/event/listener.hpp"
#include "pvisor/event/task_set.hpp"
#include "pvisor/sandbox/network/foreign_network.hpp"
#include "pvisor/stream/budget.hpp"

namespace pvisor::sandbox {

/// Joins the clients of listening sockets to servers: the host's to the workload's for a published port, and
/// a VM's to the host's for a `localhost` rule.
class PortForwarder {
 public:
  enum class WorkloadIs { client, server };

  PortForwarder(Reactor& reactor, WorkloadIs role);
  ~PortForwarder();

  /// The servers are in the network namespace of this process from now on.
  void connect_within(pid_t process) { network_.emplace(process); }
  /// Each client goes to the first of `servers` that answers.
  void add(Fd listener, std::vector<Endpoint> servers);
  /// The workload has exited. Delivers what it sent, and reports how many connections were reset instead.
  void finish(std::function<void(std::size_t undelivered)> done);
  /// Resets every connection, so that `finish` waits no longer.
  void abort();

 private:
  class Connection;

  void on_connection_ended(bool undelivered);
  void check_finished();

  Reactor& reactor_;
  WorkloadIs role_;
  Budget budget_;
  std::optional<ForeignNetwork> network_;
  std::size_t open_ = 0;
  std::size_t undelivered_ = 0;
  std::function<void(std::size_t)> on_finished_;
  TaskSet<Connection> connections_;
  std::list<Listener> listeners_;
};

}  // namespace pvisor::sandbox
