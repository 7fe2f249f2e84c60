#include "pvisor/launcher/executor/executor.hpp"
#include "pvisor/launcher/plan/environment.hpp"
#include "pvisor/launcher/plan/guarded_files.hpp"
#include "pvisor/launcher/plan/guest_files.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/os/process_tree.hpp"

namespace pvisor::launcher {
namespace {

using control::Isolation;
using record::Driver;

std::vector<Driver> candidates() {
  const auto forced = places::variable("PVISOR_DRIVER");
  if (!forced) return {Driver::netns, Driver::seccomp};
  const std::string name = lowercase(trim(*forced));
  if (name != "netns" && name != "seccomp")
    throw failure("PVISOR_DRIVER is '{}'", *forced).with_remedy("set it to netns or seccomp, or unset it");
  return {name == "netns" ? Driver::netns : Driver::seccomp};
}

std::vector<Path> resolve_sockets(std::vector<Path> sockets) {
  for (Path& socket : sockets) {
    if (socket.is_absolute()) socket = std::filesystem::weakly_canonical(socket);
    if (std::filesystem::is_directory(socket))
      throw failure("--allow-unix {} is a folder", socket.native()).with_remedy("name the socket in it");
  }
  return sockets;
}

std::string reasons_of(const std::vector<record::Degradation>& degradations) {
  Strings reasons;
  for (const record::Degradation& passed_over : degradations)
    reasons.push_back(passed_over.driver + ": " + passed_over.reason);
  return join(reasons, "; ");
}

void require_no_mounts(const Settings& settings, Driver driver) {
  if (settings.protect.empty() && settings.hide.empty()) return;
  throw failure("--protect and --hide need a mount namespace, which the {} driver has not", name_of(driver))
      .with_remedy("leave them out, or see `pvisor doctor`");
}

Launch under_proxy(const LaunchRequest& request, Launch launch) {
  require_no_mounts(request.settings, Driver::proxy);
  control::SandboxSpec spec = request.sandbox_spec();
  spec.environment = workload_environment(request.settings, request.spec, launch.attach_proxy());
  adopt_orphans();  // Should init be killed.
  launch.sandbox = std::make_unique<SandboxHandle>(request.reactor, Isolation::none);
  launch.sandbox->prepare(std::move(spec));
  return launch;
}

control::SandboxSpec enforcing_spec(const LaunchRequest& request) {
  const Settings& settings = request.settings;
  control::SandboxSpec spec = request.sandbox_spec();
  spec.environment = workload_environment(settings, request.spec, std::nullopt);
  if (settings.network != NetworkMode::off) spec.tun_mtu = settings.mtu;
  spec.files = plan_guarded_files(settings, request.workspace);
  spec.files.replaced = guest_files(request.spec.policy, request.hosts_file);
  spec.allowed_sockets = resolve_sockets(settings.allow_unix);
  spec.nameservers = request.spec.resolver.servers;
  spec.reports_listeners = settings.publish_all;
  return spec;
}

/// Returns the error if this host can't have the driver, and throws if the request is at fault.
std::optional<Error> try_driver(const LaunchRequest& request, Driver driver, Launch& launch) {
  if (driver == Driver::seccomp) adopt_orphans();  // Should init be killed.
  std::unique_ptr<SandboxHandle> sandbox;
  try {
    sandbox = std::make_unique<SandboxHandle>(
        request.reactor, driver == Driver::netns ? Isolation::namespaces : Isolation::broker);
  } catch (const Error& error) {
    return error;
  }
  const control::SandboxSpec spec = enforcing_spec(request);
  std::vector<Fd> for_engine;
  try {
    for_engine = sandbox->prepare(spec);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::file_view) throw;
    return error;
  }

  if (driver == Driver::seccomp) {
    require_no_mounts(request.settings, driver);
    launch.attachments.push_back({control::Kind::attach_broker, std::move(for_engine)});
  } else if (spec.tun_mtu) {
    launch.attach_tun(std::move(for_engine));
  }
  launch.sandbox = std::move(sandbox);
  launch.interception.driver = spec.tun_mtu ? driver : Driver::none;
  launch.interception.allowed_unix_sockets.assign(spec.allowed_sockets.begin(), spec.allowed_sockets.end());
  return std::nullopt;
}

}  // namespace

Launch launch_on_host(const LaunchRequest& request) {
  const Settings& settings = request.settings;
  if (settings.network == NetworkMode::proxy) return under_proxy(request, {});

  Launch launch;
  std::string remedy;
  for (const Driver driver : candidates()) {
    const std::optional<Error> error = try_driver(request, driver, launch);
    if (!error) break;
    launch.degradations.push_back({std::string(name_of(driver)), error->cause()});
    if (remedy.empty()) remedy = error->remedy();
  }
  if (launch.sandbox) {
    if (launch.degradations.empty()) return launch;
    launch.notices.push_back(
        fmt::format("enforcing with the seccomp broker, under which no nested sandbox can start ({}); see "
                    "`pvisor doctor`",
                    launch.degradations[0].reason));
    return launch;
  }

  const std::string reasons = reasons_of(launch.degradations);
  if (settings.strictness != Strictness::observe || settings.network == NetworkMode::off) {
    launch.failure = {failure("no driver can enforce here ({})", reasons)
                          .with_remedy("{}, or accept the cooperative proxy with --observe", remedy),
                      exit_code::pvisor_failed};
    return launch;
  }
  launch.notices.push_back(fmt::format(
      "not enforcing: the workload can ignore the proxy that this run falls back to ({})", reasons));
  return under_proxy(request, std::move(launch));
}

}  // namespace pvisor::launcher
