#include "pvisor/launcher/doctor/doctor.hpp"

#include <unistd.h>

#include "pvisor/base/error.hpp"
#include "pvisor/launcher/executor/executor.hpp"
#include "pvisor/launcher/executor/podman.hpp"
#include "pvisor/launcher/executor/sandbox_handle.hpp"
#include "pvisor/launcher/run/engine_link.hpp"
#include "pvisor/launcher/vm_image/vm_host.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/os/sockets.hpp"
#include "pvisor/record/run_record.hpp"

namespace pvisor::launcher {
namespace {

using control::Isolation;

/// Returns why writes can't be held, or nothing.
std::string try_sandbox(Isolation isolation, bool with_tun) {
  Reactor reactor;
  const Settings settings;
  RunFiles files(reactor, settings, "/", fmt::format("doctor-{}", getpid()));
  std::string limit;
  const auto attempt = [&](const Renderer& renderer) {
    SandboxHandle sandbox(reactor, isolation,
                          with_tun ? std::optional(guest_network::largest_mtu) : std::nullopt);
    sandbox.prepare({.workspace = "/", .files = files.prepare(renderer).plan});
    limit = renderer.limit;
  };
  if (isolation == Isolation::namespaces) with_best_mounts(Renderer::View::all, attempt);
  if (isolation == Isolation::broker) attempt({Renderer::Tool::landlock});
  return limit;
}

/// `attempt` returns how it works.
Finding examine(std::string kind, std::string_view name, const std::function<std::string()>& attempt) {
  Finding finding{std::move(kind), std::string(name)};
  try {
    finding.detail = attempt();
    finding.works = true;
  } catch (const Error& error) {
    finding.detail = error.cause();
    finding.remedy = error.remedy();
  } catch (const std::runtime_error& error) {
    finding.detail = error.what();
  }
  return finding;
}

std::string try_container() {
  const Podman podman(places::environment(), workload_places(places::current()));
  const Output info = podman.attempt({"info"});
  if (info.exit_code != 0) throw failure("{}", trim(info.text)).with_remedy("make `podman info` work");
  if (access("/dev/net/tun", R_OK | W_OK) < 0)
    throw failure("cannot open /dev/net/tun: {}", error_text(errno))
        .with_remedy("run `sudo modprobe tun && sudo chmod 666 /dev/net/tun`");
  return fmt::format("Podman {}", podman.require({"version", "--format={{.Client.Version}}"}));
}

}  // namespace

std::vector<Finding> examine_host() {
  using record::Driver;
  std::vector<Finding> findings{
      examine("driver", name_of(Driver::netns),
              [] {
                const std::string limit = try_sandbox(Isolation::namespaces, true);
                return "enforces, with namespaces and a tun device" +
                       (limit.empty() ? "" : ", but holds no writes, since " + limit);
              }),
      examine("driver", name_of(Driver::seccomp),
              [] {
                try_sandbox(Isolation::broker, false);
                return "enforces, without held writes or nested sandboxes";
              }),
      examine("driver", name_of(Driver::vm),
              [] {
                const VmHost hardware =
                    find_vm_host(std::nullopt, path_outside(workload_places(places::current())));
                try_sandbox(Isolation::namespaces, false);
                return fmt::format(
                    "enforces, with Linux {} under {}{}", hardware.kernel_version,
                    hardware.has_kvm ? "KVM" : "emulation, since KVM is not usable",
                    hardware.virtiofsd
                        ? ""
                        : "; its files are slow, for want of virtiofsd or of 16384 in `ulimit -Hn`");
              }),
      examine("driver", name_of(Driver::proxy), [] {
        if (!listen_on({loopback_v4}))
          throw failure("cannot listen on loopback: {}", error_text(errno))
              .with_remedy("run `sudo ip link set lo up`");
        return "cooperative: a workload can ignore it";
      })};
  const auto executor_by = [&](const char* name, const Finding& driver) {
    findings.push_back({"executor", name, driver.works,
                        driver.works ? "through " + driver.name : driver.detail, driver.remedy});
  };
  executor_by("host", Finding(findings[findings[0].works || !findings[1].works ? 0 : 1]));
  executor_by("vm", Finding(findings[2]));
  findings.push_back(examine("executor", "container", try_container));
  findings.push_back(examine("engine", "pvisord", [] {
    Reactor reactor;
    return link_to_daemon(reactor) ? "the shared daemon is listening"
                                   : "none is listening here, so each run starts its own";
  }));
  return findings;
}

}  // namespace pvisor::launcher
