#include "workload_process.hpp"

#include <poll.h>
#include <unistd.h>

#include "pvisor/event/signals.hpp"
#include "pvisor/os/descriptor_passing.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/sandbox/confine/workload_confinement.hpp"
#include "pvisor/sandbox/vm_init/command.hpp"

namespace pvisor::sandbox {
namespace {

constexpr std::string_view confined = "+";  // In place of an error.

bool confine_and_report(const control::SandboxSpec& spec, const Fd& init) try {
  const Confinement confinement = failing_as(ErrorCode::no_seccomp, [&] { return confine_workload(spec); });
  const std::span notifications(&confinement.notifications, confinement.notifications ? 1 : 0);
  return send_with_descriptors(init.get(), as_bytes(confined), notifications, confinement.sendmsg_token) > 0;
} catch (const Error& error) {
  write_all(init.get(), control::pack_error(error));
  return false;
}

int become_workload(const control::SandboxSpec& spec, std::vector<int> kept, Fd init,
                    const std::function<int()>& body) {
  kept.push_back(init.get());
  close_descriptors_except(kept);
  if (!confine_and_report(spec, init)) return exit_code::pvisor_failed;
  init.reset();

  // A signal, since reading a socket is by now a call for a supervisor that may never come.
  const sigset_t go = signal_set(std::array{start_signal});
  while (sigwaitinfo(&go, nullptr) < 0) continue;
  return body();
}

WorkloadProcess fork_confined(const control::SandboxSpec& spec, const std::vector<int>& kept,
                              bool is_beside_workload, const std::function<int()>& body) {
  auto [ours, theirs] = make_socket_pair();
  WorkloadProcess process{
      spawn([&, &socket = theirs] { return become_workload(spec, kept, std::move(socket), body); })};
  theirs.reset();
  // A workload that is running already could stop it.
  constexpr int patience_ms = 5000;
  pollfd answer{.fd = ours.get(), .events = POLLIN};
  if (is_beside_workload && poll(&answer, 1, patience_ms) == 0) kill(process.id, SIGKILL);

  std::array<std::uint8_t, 4096> buffer{};
  std::deque<Fd> received;
  const ssize_t size = receive_with_descriptors(ours.get(), buffer, received);
  if (size <= 0) fail("the workload's process was killed while it was being confined");
  const std::string_view report = as_text(Bytes(buffer).first(static_cast<std::size_t>(size)));
  if (report != confined) throw control::unpack_error(report);
  if (spec.isolation == control::Isolation::none) return process;
  if (received.empty()) throw lost_descriptor();
  process.notifications = std::move(received.front());
  return process;
}

}  // namespace

WorkloadProcess fork_workload(const control::SandboxSpec& spec, std::optional<VmDescriptors>& vm) {
  std::vector<int> kept = vm ? vm->numbers() : std::vector<int>();
  kept.insert(kept.end(), spec.inheritance.descriptors.begin(), spec.inheritance.descriptors.end());
  return fork_confined(spec, kept, false, [&] {
    if (spec.inheritance.owns_terminal && setpgid(0, 0) == 0) tcsetpgrp(STDIN_FILENO, getpid());
    const sigset_t blocked = signal_set(spec.inheritance.blocked_signals);
    sigprocmask(SIG_SETMASK, &blocked, nullptr);
    return vm ? run_console(spec, *vm) : execute(spec.command, spec.environment);
  });
}

WorkloadProcess fork_command_server(const control::SandboxSpec& spec, Fd& socket) {
  return fork_confined(spec, {socket.get()}, true, [&] {
    setsid();
    return serve_exec(std::move(socket), {.environment = spec.environment, .folder = spec.workspace});
  });
}

}  // namespace pvisor::sandbox
