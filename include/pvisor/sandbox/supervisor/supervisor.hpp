#pragma once

#include <functional>

#include "pvisor/base/text.hpp"
#include "pvisor/control/host_ports.hpp"
#include "pvisor/event/reactor.hpp"
#include "pvisor/os/files.hpp"
#include "pvisor/sandbox/supervisor/askers.hpp"
#include "pvisor/sandbox/supervisor/system_call.hpp"

/// Makes socket calls in the workload's place. The workload can change its memory and its descriptors at any
/// moment, so a verdict is only ever acted on with our own copy of both. A call is left to the kernel only
/// where it is harmless on every socket that the workload can make. security.md covers those passed in.
namespace pvisor::sandbox {

struct SupervisorConfig {
  /// The host's Unix sockets that may be reached. "@NAME" is an abstract one.
  std::vector<Path> allowed_sockets;
  /// It changes with the rules.
  const control::HostPorts* host_ports = nullptr;
  /// A TCP connect to this port of its own loopback was refused.
  std::function<void(std::uint16_t)> on_loopback_refused;
  std::function<void(const std::string& path, bool allowed)> on_unix_socket;
  /// The workload has begun to listen on this TCP port.
  std::function<void(std::uint16_t)> on_listen;
  /// Is offered each call first, and returns whether it was one about files.
  std::function<bool(const SystemCall&)> take_file_call;
  /// A descriptor of the root that `allowed_sockets` are found from.
  int host_root = -1;
};

class CallServer : public Operation {
 public:
  /// Of another filter.
  virtual void add(Fd notifications) = 0;
  virtual control::AskerReport take_askers() = 0;
};

/// For a workload in our own network namespace, which is not the host's.
std::unique_ptr<CallServer> supervise_namespace(Reactor& reactor, Fd notifications, SupervisorConfig config);

}  // namespace pvisor::sandbox
