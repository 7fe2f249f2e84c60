#pragma once

#include <set>

#include "pvisor/event/channel.hpp"
#include "pvisor/record/coverage.hpp"
#include "pvisor/sandbox/file_calls/renames.hpp"
#include "pvisor/sandbox/files/file_view.hpp"
#include "pvisor/sandbox/network/datagram_forwarder.hpp"
#include "pvisor/sandbox/network/listener_poller.hpp"
#include "pvisor/sandbox/network/port_forwarder.hpp"
#include "pvisor/sandbox/supervisor/supervisor.hpp"
#include "pvisor/sandbox/vm/machine.hpp"

namespace pvisor::sandbox {

/// What namespaces need before the spec is known: a network, and their own /proc. Returns the tun
/// device and the DNS sockets, if there is an MTU.
std::vector<Fd> isolate(std::optional<std::uint16_t> tun_mtu);

/// The workload's parent: PID 1 of its namespaces, or else the adopter of its orphans. It builds the sandbox,
/// hosts the supervisor, and sees to it that nothing outlives the run.
class Init {
 public:
  /// `request` is the `prepare` message.
  Init(Reactor& reactor, Channel& launcher, Message request);
  /// Ends all that the workload left behind.
  ~Init();

  /// Builds the sandbox and tells the launcher. Throws if any step fails. `network` is from `isolate`.
  void prepare(std::optional<std::vector<Fd>> network);
  /// Returns when the launcher has let go.
  void serve();

 private:
  void build_file_view();
  /// Returns the engine's end of the broker's channel, if there is one.
  Fd supervise(Fd notifications);
  void report(control::SandboxKind kind, std::string_view body);
  void watch_mounts();
  void restore_view();
  void obey(Message message);
  void report_askers();
  void exec(Fd socket);
  void forward_datagrams();
  void join_container(pid_t process);
  void on_listener(std::uint16_t port);
  void cover(const control::FileCover& cover);
  void kill_workload();
  void signal_workload(int signal) const;
  void pass_on(int signal);
  void reap();
  void on_workload_exit(int wait_status);

  Reactor& reactor_;
  Channel& launcher_;
  control::SandboxSpec spec_;
  std::optional<VmDescriptors> vm_;
  Fd vm_errors_;
  std::optional<Channel> console_;
  std::optional<FileView> view_;
  Fd root_ = locate("/", 0);
  Renames renames_;
  Watch mounts_;
  PathSet lapsed_;
  std::unique_ptr<CallServer> supervisor_;
  PortForwarder published_;
  DatagramForwarder datagrams_{reactor_};
  std::optional<ListenerPoller> listeners_;
  Timer deadline_{reactor_};
  pid_t child_ = 0;
  bool has_tun_ = false;
  bool killed_ = false;
};

}  // namespace pvisor::sandbox
