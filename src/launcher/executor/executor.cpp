#include "pvisor/launcher/executor/executor.hpp"

#include <sys/syscall.h>

#include "pvisor/launcher/plan/guest_files.hpp"
#include "pvisor/os/descriptor_passing.hpp"
#include "pvisor/os/sockets.hpp"
#include "pvisor/policy/judge.hpp"

namespace pvisor::launcher {
namespace {

std::vector<Path> resolve_sockets(std::vector<Path> sockets) {
  for (Path& socket : sockets) {
    if (socket.is_absolute()) socket = std::filesystem::weakly_canonical(socket);
    if (std::filesystem::is_directory(socket))
      throw failure("--allow-unix {} is a folder", socket.native()).with_remedy("name the socket in it");
  }
  return sockets;
}

}  // namespace

control::SandboxSpec LaunchRequest::sandbox_spec() const {
  return {.command = settings.command,
          .workspace = workspace,
          .inheritance = caller.inheritance,
          .host_ports = host_ports(),
          .allowed_sockets =
              failing_as(ErrorCode::file_view, [&] { return resolve_sockets(settings.allow_unix); }),
          // A hint can wait, and a port that is to be published can't.
          .listener_poll_ms =
              settings.publish_all || std::ranges::any_of(settings.publish, &Publication::is_optional)
                  ? 200U
                  : 2000U};
}

/// In a VM, a port that leads to the host can have no server of its own, so there they are names like any
/// other.
std::vector<policy::Host> LaunchRequest::loopback_aliases() const {
  if (settings.executor != ExecutorKind::host) return {};
  return control::allowed_loopback_aliases(hosts_file, policy::Judge(spec.policy));
}

control::HostPorts LaunchRequest::host_ports() const {
  const policy::Judge judge(spec.policy);
  const std::vector<policy::Host> aliases = loopback_aliases();
  return {judge.host_loopback_ports(policy::Transport::tcp_tunnel, aliases),
          judge.host_loopback_ports(policy::Transport::udp, aliases)};
}

Strings LaunchRequest::environment(std::optional<std::uint16_t> proxy_port) const {
  VariableChanges changes = files.variables();
  changes.set.insert(changes.set.end(), settings.variables.begin(), settings.variables.end());
  changes.set.insert(changes.set.end(), clients.variables.begin(), clients.variables.end());
  return workload_environment(settings, spec, changes, proxy_port);
}

PathMap<std::string> LaunchRequest::system_files() const {
  PathMap<std::string> all = guest_files(spec.policy, hosts_file, loopback_aliases());
  all.insert(clients.system_files.begin(), clients.system_files.end());
  return all;
}

void with_best_mounts(Renderer::View view, const std::function<void(const Renderer&)>& attempt) {
  try {
    attempt({Renderer::Tool::overlays, view});
  } catch (const Error& error) {
    if (error.code() != ErrorCode::no_overlay) throw;
    attempt({Renderer::Tool::mounts, view, false,
             fmt::format("overlayfs refuses these files ({})", error.cause())});
  }
}

void Launch::attach_tun(std::vector<Fd> ends) {
  if (ends.empty()) throw lost_descriptor();
  attachments.push_back({control::Kind::attach_tun, descriptors(std::move(ends[0]))});
  if (ends.size() == 3)
    attachments.push_back({control::Kind::attach_dns, descriptors(std::move(ends[1]), std::move(ends[2]))});
}

std::uint16_t Launch::attach_proxy() {
  Fd listener = listen_on({loopback_v4});
  check(listener.get(), "listen on loopback for the proxy");
  const std::uint16_t port = local_endpoint(listener.get()).value().port;
  interception.driver = record::Driver::proxy;
  interception.enforcing = false;
  attachments.push_back({control::Kind::attach_proxy, descriptors(std::move(listener))});
  return port;
}

Launch attach_to_socket(const Path& path, control::Kind link) {
  return {.interception = {.driver = record::Driver::vm, .link_only = true},
          .vmm_socket = path,
          .vmm_link = link};
}

Launch attach_to_process(const LaunchRequest& request, pid_t process) {
  Launch launch{.interception = {.driver = record::Driver::netns, .link_only = true},
                .attached_process = Fd(static_cast<int>(syscall(SYS_pidfd_open, process, 0)))};
  if (!launch.attached_process) {
    throw failure("cannot find process {}: {}", process, error_text(errno))
        .with_remedy("give the id of a running container's first process");
  }
  launch.attach_tun(
      SandboxHandle(request.reactor, control::Isolation::none).make_tun({process, request.settings.mtu}));
  return launch;
}

}  // namespace pvisor::launcher
