#include "pvisor/base/error.hpp"
#include "pvisor/launcher/executor/doctor.hpp"
#include "pvisor/launcher/executor/executors.hpp"
#include "pvisor/launcher/executor/ways_in.hpp"
#include "pvisor/launcher/plan/environment.hpp"
#include "pvisor/launcher/plan/guarded_files.hpp"
#include "pvisor/launcher/plan/guest_files.hpp"
#include "pvisor/launcher/run/attendant.hpp"
#include "pvisor/os/console.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/os/process_tree.hpp"

namespace pvisor::launcher {
namespace {

using record::Driver;
using sandbox::Isolation;

std::vector<Driver> candidates() {
  const auto forced = places::variable("PVISOR_DRIVER");
  if (!forced) return {Driver::netns, Driver::seccomp};
  const std::string name = lowercase(trim(*forced));
  if (name != "netns" && name != "seccomp")
    fail("PVISOR_DRIVER is '{}'; set it to netns or seccomp, or unset it", *forced);
  return {name == "netns" ? Driver::netns : Driver::seccomp};
}

std::vector<Path> resolve_sockets(std::vector<Path> sockets) {
  for (Path& socket : sockets) {
    if (socket.is_absolute()) socket = std::filesystem::weakly_canonical(socket);
    if (std::filesystem::is_directory(socket))
      fail("--allow-unix {} is a folder; name the socket in it", socket.native());
  }
  return sockets;
}

std::string reasons_of(const std::vector<record::Degradation>& degradations) {
  Strings reasons;
  for (const record::Degradation& passed_over : degradations)
    reasons.push_back(passed_over.driver + ": " + passed_over.reason);
  return join(reasons, "; ");
}

void require_no_mounts(Run& session, Driver driver) {
  if (session.settings().protect.empty() && session.settings().hide.empty()) return;
  fail(
      "--protect and --hide need a mount namespace, which the {} driver has not; leave them out, or see "
      "`pvisor doctor`",
      name_of(driver));
}

void run_under_proxy(Run& session, Job job) {
  require_no_mounts(session, Driver::proxy);
  const Strings environment =
      workload_environment(session.settings(), session.spec(), start_with_proxy(session));
  job.isolation = Isolation::none;
  job.body = [&] { return execute(session.settings().command, environment); };
  adopt_orphans();
  SandboxHandle workload(session.reactor(), job);
  Attendant(session, workload, job).attend();
}

void run_enforced(Run& session, const Job& job, SandboxHandle& workload, Driver driver) {
  record::RunRecord& run = session.record();
  if (driver == Driver::seccomp) require_no_mounts(session, driver);
  session.start(session.settings().network == NetworkMode::off ? Driver::none : driver);
  if (driver == Driver::seccomp) {
    session.attach(control::Kind::attach_broker, std::move(workload.report().descriptors));
  } else if (job.tun_mtu) {
    attach_tun(session, workload.report());
  }
  for (const Path& socket : job.allowed_sockets)
    run.network_interception.allowed_unix_sockets.push_back(socket);
  if (!run.degradations.empty()) {
    tell_user(
        fmt::format("enforcing with the seccomp broker, under which no nested sandbox can start ({}); see "
                    "`pvisor doctor`",
                    run.degradations[0].reason));
  }
  Attendant(session, workload, job).attend();
}

}  // namespace

void run_on_host(Run& session, Job job) {
  const Settings& settings = session.settings();
  if (settings.network == NetworkMode::proxy) return run_under_proxy(session, std::move(job));

  const Strings environment = workload_environment(settings, session.spec(), std::nullopt);
  job.body = [&] { return execute(settings.command, environment); };
  if (settings.network != NetworkMode::off) job.tun_mtu = settings.mtu;
  job.files = plan_guarded_files(settings, job.workspace);
  job.files.replaced = guest_files(session.spec());
  job.allowed_sockets = resolve_sockets(settings.allow_unix);
  job.nameservers = session.spec().resolver.servers;
  job.reports_listeners = settings.publish_all;

  std::vector<record::Degradation>& degradations = session.record().degradations;
  for (const Driver driver : candidates()) {
    job.isolation = driver == Driver::netns ? Isolation::namespaces : Isolation::broker;
    if (driver == Driver::seccomp) adopt_orphans();  // Should init be killed.
    std::optional<SandboxHandle> workload;
    try {
      workload.emplace(session.reactor(), job);
    } catch (const Error& error) {
      degradations.push_back({std::string(name_of(driver)), error.what()});
      continue;
    }
    return run_enforced(session, job, *workload, driver);
  }
  if (settings.strictness != Strictness::observe || settings.network == NetworkMode::off) {
    fail("no driver can enforce here ({}); {}, or accept the cooperative proxy with --observe",
         reasons_of(degradations), remedy_for(degradations[0].reason));
  }
  tell_user(fmt::format("not enforcing: the workload can ignore the proxy that this run falls back to ({})",
                        reasons_of(degradations)));
  run_under_proxy(session, std::move(job));
}

}  // namespace pvisor::launcher
