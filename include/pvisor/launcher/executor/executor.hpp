#pragma once

#include "pvisor/control/protocol.hpp"
#include "pvisor/launcher/config/settings.hpp"
#include "pvisor/launcher/executor/caller.hpp"
#include "pvisor/launcher/executor/sandbox_handle.hpp"
#include "pvisor/launcher/files/run_files.hpp"
#include "pvisor/launcher/secrets/trust.hpp"
#include "pvisor/record/run_record.hpp"

/// An executor makes the place where a guest runs, and returns what it made. It neither talks to the engine
/// nor writes the record.
namespace pvisor::launcher {

struct LaunchRequest {
  Reactor& reactor;
  const Settings& settings;
  const control::RunSpec& spec;
  const Path& workspace;
  const Path& run_folder;
  const Caller& caller;
  const std::string& hosts_file;
  RunFiles& files;
  const ClientSetup& clients;

  /// With what is the same for every executor filled in.
  control::SandboxSpec sandbox_spec() const;
  /// As the rules are now.
  control::HostPorts host_ports() const;
  std::vector<policy::Host> loopback_aliases() const;
  /// The files of /etc that the workload is shown instead of the host's.
  PathMap<std::string> system_files() const;
  /// After `files` has been prepared. `proxy_port` is set under the explicit proxy.
  Strings environment(std::optional<std::uint16_t> proxy_port = std::nullopt) const;
};

struct Launch {
  /// A way in for the guest's traffic, to give to the engine.
  struct Attachment {
    control::Kind kind;
    std::vector<Fd> descriptors;
  };
  /// The command can't be started.
  struct Failure {
    Error error;
    int exit_code;
  };

  record::Interception interception;
  std::vector<record::Degradation> degradations;
  std::vector<Attachment> attachments;
  Strings notices;  ///< For the user.
  std::optional<Failure> failure;

  // One of these is the guest.
  std::unique_ptr<SandboxHandle> sandbox;
  std::optional<Path> vmm_socket;
  control::Kind vmm_link{};
  Fd attached_process;  ///< A pidfd.

  /// A tun device and, after it, the DNS sockets if there are any.
  void attach_tun(std::vector<Fd> ends);
  /// Makes this a cooperative run, and returns the proxy's port.
  std::uint16_t attach_proxy();
};

/// Calls `attempt` with overlays and, if the kernel refuses those, again with mounts alone.
void with_best_mounts(Renderer::View view, const std::function<void(const Renderer&)>& attempt);

using Executor = std::function<Launch(const LaunchRequest&)>;

Launch launch_on_host(const LaunchRequest& request);
Launch launch_in_vm(const LaunchRequest& request);
Launch launch_in_container(const LaunchRequest& request);

/// For a VMM that will connect to `path`.
Launch attach_to_socket(const Path& path, control::Kind link);
/// For the network namespace of a running process.
Launch attach_to_process(const LaunchRequest& request, pid_t process);

}  // namespace pvisor::launcher
