#include <fcntl.h>
#include <unistd.h>

#include "pvisor/launcher/executor/executor.hpp"
#include "pvisor/launcher/plan/environment.hpp"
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

std::string reasons_of(const std::vector<record::Degradation>& degradations) {
  Strings reasons;
  for (const record::Degradation& passed_over : degradations)
    reasons.push_back(passed_over.driver + ": " + passed_over.reason);
  return join(reasons, "; ");
}

Launch under_proxy(const LaunchRequest& request, Launch launch) {
  request.files.prepare({Renderer::Tool::nothing, Renderer::View::all, true, "the proxy confines nothing"});
  control::SandboxSpec spec = request.sandbox_spec();
  spec.environment = request.environment(launch.attach_proxy());
  adopt_orphans();  // Should init be killed.
  launch.sandbox = std::make_unique<SandboxHandle>(request.reactor, Isolation::none);
  launch.sandbox->prepare(std::move(spec));
  return launch;
}

/// Opening /dev/stdout opens anew the file behind it, wherever that is.
void allow_inherited_files(control::SandboxSpec& spec) {
  std::vector<int> inherited = spec.inheritance.descriptors;
  inherited.insert(inherited.end(), {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO});
  for (const int fd : inherited) {
    std::error_code unknown;
    const Path path = std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", fd), unknown);
    if (std::filesystem::is_regular_file(path, unknown) && path.is_absolute() &&
        (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY)
      spec.files.rules[path] = control::FileAccess::in_place;
  }
}

void start_driver(const LaunchRequest& request, Driver driver, const Renderer& renderer, Launch& launch) {
  const bool is_broker = driver == Driver::seccomp;
  if (is_broker) adopt_orphans();  // Should init be killed.
  const bool has_network = request.settings.network != NetworkMode::off;
  auto sandbox =
      std::make_unique<SandboxHandle>(request.reactor, is_broker ? Isolation::broker : Isolation::namespaces,
                                      has_network ? std::optional(request.settings.mtu) : std::nullopt);
  control::SandboxSpec spec = request.sandbox_spec();
  const auto send_spec = [&](const PlannedFiles& planned) {
    spec.files = planned.plan;
    spec.files.replaced.merge(request.system_files());
    spec.environment = request.environment();
    if (is_broker && spec.files.is_confined()) allow_inherited_files(spec);
    sandbox->send_spec(spec);
  };
  failing_as(ErrorCode::file_view, [&] { request.files.prepare(renderer, send_spec); });
  std::vector<Fd> for_engine = sandbox->await_prepared();
  if (is_broker) {
    launch.attachments.push_back({control::Kind::attach_broker, std::move(for_engine)});
  } else if (has_network) {
    launch.attach_tun(std::move(for_engine));
  }
  launch.sandbox = std::move(sandbox);
  launch.interception.driver = has_network ? driver : Driver::none;
  launch.interception.allowed_unix_sockets.assign(spec.allowed_sockets.begin(), spec.allowed_sockets.end());
}

/// Returns the error if this host can't have the driver, and throws if the request is at fault.
std::optional<Error> try_driver(const LaunchRequest& request, Driver driver, Launch& launch) try {
  const auto start = [&](const Renderer& renderer) { start_driver(request, driver, renderer, launch); };
  if (driver == Driver::netns) with_best_mounts(Renderer::View::all, start);
  if (driver == Driver::seccomp)
    start(
        {Renderer::Tool::landlock, Renderer::View::all, false, "the seccomp broker has no mount namespace"});
  return std::nullopt;
} catch (const Error& error) {
  if (error.code() == ErrorCode::file_view) throw;
  return error;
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
        fmt::format("enforcing with the seccomp broker, under which no nested sandbox can start{} ({}); see "
                    "`pvisor doctor`",
                    request.files.record()->mode == record::FileMode::open
                        ? ""
                        : ", and writes outside the project are refused and not held",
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
