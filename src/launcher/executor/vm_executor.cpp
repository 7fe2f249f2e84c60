#include <unistd.h>

#include "pvisor/base/error.hpp"
#include "pvisor/launcher/executor/doctor.hpp"
#include "pvisor/launcher/executor/executors.hpp"
#include "pvisor/launcher/plan/environment.hpp"
#include "pvisor/launcher/plan/guarded_files.hpp"
#include "pvisor/launcher/plan/guest_files.hpp"
#include "pvisor/launcher/run/attendant.hpp"
#include "pvisor/os/console.hpp"
#include "pvisor/policy/judge.hpp"
#include "pvisor/sandbox/vm/machine.hpp"

namespace pvisor::launcher {
namespace {

/// The ports of the host's loopback that rules name one by one.
std::vector<std::uint16_t> host_ports(const policy::Policy& policy) {
  const policy::Judge judge(policy);
  std::set<std::uint16_t> ports;
  for (const policy::Rule& rule : policy.run.allow) ports.insert(rule.ports.begin(), rule.ports.end());
  std::erase_if(
      ports, [&](std::uint16_t port) { return !judge.host_loopback(port, policy::Transport::tcp_tunnel); });
  return {ports.begin(), ports.end()};
}

}  // namespace

void run_in_vm(Run& session, Job job) {
  const Settings& settings = session.settings();
  const bool has_network = settings.network != NetworkMode::off;
  job.files = plan_guarded_files(settings, job.workspace);
  if (settings.rootfs && !std::filesystem::is_directory(*settings.rootfs))
    fail("--rootfs {} is not a folder; name one that holds a system", settings.rootfs->native());

  sandbox::Machine machine{.hardware = find_hardware(settings.kernel),
                           .memory_mib = settings.memory_mib.value_or(2048),
                           .cpus = settings.cpus.value_or(1),
                           .mtu = settings.mtu,
                           .rootfs = settings.rootfs,
                           .shared = settings.writable,
                           .command = settings.command,
                           .environment = workload_environment(settings, session.spec(), std::nullopt),
                           .workspace = job.workspace,
                           .files = guest_files(session.spec()),
                           .host_ports = host_ports(job.policy)};
  machine.shared.push_back(job.workspace);
  if (settings.rootfs)
    std::erase_if(machine.files, [](const auto& file) {
      return file.first != "/etc/resolv.conf" && file.first != "/etc/hosts";
    });
  machine.has_terminal = job.inheritance.terminal && isatty(STDOUT_FILENO) == 1;
  Fd error_pipe;
  std::tie(error_pipe, machine.error_pipe) = make_pipe();
  set_nonblocking(error_pipe.get());
  job.own_failure = [&] {
    std::string text(1000, '\0');
    text.resize(
        static_cast<std::size_t>(std::max<ssize_t>(read(error_pipe.get(), text.data(), text.size()), 0)));
    return text;
  };
  Fd engine_end;
  if (has_network) std::tie(engine_end, machine.link) = make_socket_pair();

  // QEMU runs in the sandbox that a host run would have, with no network in it at all.
  job.isolation = sandbox::Isolation::namespaces;
  job.lingers = true;
  job.add_mounts = [&] { sandbox::stage_exports(machine); };
  job.body = [&] { return sandbox::run_console(machine); };
  job.descriptors = machine.descriptors();
  std::optional<SandboxHandle> workload;
  try {
    workload.emplace(session.reactor(), job);
  } catch (const Error& error) {
    fail("the VM's sandbox cannot be made: {}; {}", error.what(), remedy_for(error.what()));
  }
  machine.link.reset();
  session.start(has_network ? record::Driver::vm : record::Driver::none);
  if (has_network) session.attach(control::Kind::attach_stream, descriptors(std::move(engine_end)));
  session.record().network_interception.accelerator = machine.hardware.has_kvm ? "kvm" : "tcg";
  if (!machine.hardware.has_kvm && !settings.quiet)
    tell_user("KVM is not usable here, so the VM runs under emulation (tcg), which is slower");
  Attendant(session, *workload, job).attend();
}

}  // namespace pvisor::launcher
