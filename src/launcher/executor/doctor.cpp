#include "pvisor/launcher/executor/doctor.hpp"

#include "podman.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/launcher/executor/sandbox_handle.hpp"
#include "pvisor/launcher/plan/guarded_files.hpp"
#include "pvisor/launcher/run/engine_link.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/os/sockets.hpp"
#include "pvisor/sandbox/vm/machine.hpp"

namespace pvisor::launcher {
namespace {

using sandbox::Isolation;

bool setting_is(const char* name, std::string_view value) {
  return trim(read_file_if_any(Path("/proc/sys") / name)) == value;
}

void try_sandbox(Isolation isolation, bool with_tun) {
  Job job{.isolation = isolation, .body = [] { return 0; }, .workspace = "/"};
  job.files = plan_guarded_files({}, job.workspace);
  if (with_tun) job.tun_mtu = guest_network::largest_mtu;
  Reactor reactor;
  const SandboxHandle workload(reactor, job);
}

/// `attempt` returns how it works. An error that names its own fix has it after a semicolon.
Finding examine(std::string kind, std::string_view name, const std::function<std::string()>& attempt) {
  Finding finding{std::move(kind), std::string(name)};
  try {
    finding.detail = attempt();
    finding.works = true;
  } catch (const std::runtime_error& error) {
    const std::string_view text = error.what();
    const std::size_t fix = text.rfind("; ");
    finding.detail = text.substr(0, fix);
    finding.remedy = fix == std::string_view::npos ? remedy_for(text) : std::string(text.substr(fix + 2));
  }
  return finding;
}

std::string try_container() {
  const Podman podman;
  const Output info = podman.attempt({"info"});
  if (info.exit_code != 0) fail("{}; make `podman info` work", trim(info.text));
  check(access("/dev/net/tun", R_OK | W_OK), "open /dev/net/tun");
  return fmt::format("Podman {}", podman.require({"version", "--format={{.Client.Version}}"}));
}

}  // namespace

std::string remedy_for(std::string_view reason) {
  const auto mentions = [&](std::string_view words) { return reason.find(words) != std::string_view::npos; };
  if (mentions("/dev/net/tun"))
    return "run `sudo modprobe tun && sudo chmod 666 /dev/net/tun`, or give the container --device "
           "/dev/net/tun";
  if (mentions("supervisor already"))
    return "run pvisor outside the other supervisor, or use --overlaynet proxy inside it";
  if (mentions("seccomp")) return "use Linux 6.1 or later, with seccomp(2) allowed";
  if (setting_is("user/max_user_namespaces", "0")) return "run `sudo sysctl user.max_user_namespaces=16384`";
  if (setting_is("kernel/unprivileged_userns_clone", "0"))
    return "run `sudo sysctl kernel.unprivileged_userns_clone=1`";
  if (setting_is("kernel/apparmor_restrict_unprivileged_userns", "1")) {
    return fmt::format("run `sudo cp {} /etc/apparmor.d/ && sudo apparmor_parser -r /etc/apparmor.d/pvisor`",
                       shell_quote(places::installed("share/pvisor/apparmor/pvisor").native()));
  }
  return "allow user namespaces: in a container, with --security-opt seccomp=unconfined --security-opt "
         "systempaths=unconfined";
}

std::vector<Finding> examine_host() {
  using record::Driver;
  std::vector<Finding> findings{
      examine("driver", name_of(Driver::netns),
              [] {
                try_sandbox(Isolation::namespaces, true);
                return "enforces, with namespaces and a tun device";
              }),
      examine("driver", name_of(Driver::seccomp),
              [] {
                try_sandbox(Isolation::broker, false);
                return "enforces, without UDP, file protection or nested sandboxes";
              }),
      examine("driver", name_of(Driver::vm),
              [] {
                const sandbox::Hardware hardware = find_hardware(std::nullopt);
                try_sandbox(Isolation::namespaces, false);
                return fmt::format("enforces, with Linux {} under {}", hardware.kernel_version,
                                   hardware.has_kvm ? "KVM" : "emulation, since KVM is not usable");
              }),
      examine("driver", name_of(Driver::proxy), [] {
        if (!listen_on({loopback_v4}))
          fail("cannot listen on loopback: {}; run `sudo ip link set lo up`", error_text(errno));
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
