#include "pvisor/launcher/executor/sandbox_handle.hpp"

#include <linux/capability.h>
#include <sys/wait.h>

#include "pvisor/os/namespaces.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/os/process.hpp"

namespace pvisor::launcher {
namespace {

using control::SandboxKind;

bool sysctl_is(const char* name, std::string_view value) {
  return trim(read_file_if_any(Path("/proc/sys") / name)) == value;
}

std::string remedy_for_namespaces() {
  if (sysctl_is("user/max_user_namespaces", "0")) return "run `sudo sysctl user.max_user_namespaces=16384`";
  if (sysctl_is("kernel/unprivileged_userns_clone", "0"))
    return "run `sudo sysctl kernel.unprivileged_userns_clone=1`";
  if (sysctl_is("kernel/apparmor_restrict_unprivileged_userns", "1")) {
    return fmt::format("run `sudo cp {} /etc/apparmor.d/ && sudo apparmor_parser -r /etc/apparmor.d/pvisor`",
                       shell_quote(places::installed("share/pvisor/apparmor/pvisor").native()));
  }
  return "allow user namespaces: in a container, with --security-opt seccomp=unconfined --security-opt "
         "systempaths=unconfined";
}

/// The supervisor reads the memory and the descriptors of the workload's processes, as a debugger would. In
/// namespaces of its own it has the capability that Yama asks for at level 2.
void require_access_to_workload(control::Isolation isolation) {
  if (isolation == control::Isolation::none) return;
  const auto level = parse_number(trim(read_file_if_any("/proc/sys/kernel/yama/ptrace_scope"))).value_or(0);
  if (level < 2 ||
      (level == 2 && (isolation == control::Isolation::namespaces || has_capability(CAP_SYS_PTRACE))))
    return;
  throw failure("kernel.yama.ptrace_scope is {}, so pvisor can't read the command's system calls", level)
      .with_remedy(
          "{}",
          level == 2
              ? "run `sudo sysctl kernel.yama.ptrace_scope=1`"
              : "set it to 2 or less in /etc/sysctl.d and restart the machine, or use --executor container");
}

/// Init can't look at the host's settings, so most of its errors get their remedy here.
Error with_sandbox_remedy(const Error& error) {
  if (!error.remedy().empty()) return error;
  switch (error.code()) {
    case ErrorCode::no_namespaces:
      return error.with_remedy("{}", remedy_for_namespaces());
    case ErrorCode::no_tun:
      return error.with_remedy(
          "run `sudo modprobe tun && sudo chmod 666 /dev/net/tun`, or give the container --device "
          "/dev/net/tun");
    case ErrorCode::no_seccomp:
      return error.with_remedy("use Linux 6.1 or later, with seccomp(2) allowed");
    case ErrorCode::file_view:
      return error.with_remedy("move that path away, or lift its protection with --writable");
    default:
      return error.with_remedy("see `pvisor doctor`");
  }
}

}  // namespace

SandboxHandle::SandboxHandle(Reactor& reactor, control::Isolation isolation,
                             std::optional<std::uint16_t> tun_mtu)
    : isolation_(isolation) {
  require_access_to_workload(isolation);
  const bool in_namespaces = isolation == control::Isolation::namespaces;
  auto [ours, theirs] = make_socket_pair();
  try {
    process_ = start_helper({places::installed("lib/pvisor/sandbox-init"), std::to_string(theirs.get())},
                            theirs.get(), in_namespaces);
    if (in_namespaces) failing_as(ErrorCode::no_namespaces, [this] { map_ids(process_); });
  } catch (const Error& error) {
    ours.reset();
    if (process_ != 0) wait_for_exit(process_);
    throw with_sandbox_remedy(error);
  }
  init_.emplace(reactor, std::move(ours));
  if (in_namespaces) init_->send(SandboxKind::isolate, tun_mtu ? std::to_string(*tun_mtu) : "");
}

void SandboxHandle::end() {
  if (process_ == 0) return;
  release();
  continue_if_stopped();
  wait_for_exit(std::exchange(process_, 0));
}

std::vector<Fd> SandboxHandle::prepare(control::SandboxSpec spec, std::vector<Fd> descriptors) {
  send_spec(std::move(spec), std::move(descriptors));
  return await_prepared();
}

void SandboxHandle::send_spec(control::SandboxSpec spec, std::vector<Fd> descriptors) {
  spec.isolation = isolation_;
  init_->send(SandboxKind::prepare, control::pack(spec), std::move(descriptors));
}

std::vector<Fd> SandboxHandle::make_tun(const control::TunRequest& request) {
  init_->send(SandboxKind::make_tun, control::pack(request));
  return await_prepared();
}

std::vector<Fd> SandboxHandle::await_prepared() {
  auto report = init_->await();
  if (!report) throw with_sandbox_remedy(failure("the sandbox's first process was killed"));
  if (report->as<SandboxKind>() == SandboxKind::failed)
    throw with_sandbox_remedy(control::unpack_error(report->body));
  coverage_ = control::unpack<record::Coverage>(report->body);
  return std::move(report->descriptors);
}

void SandboxHandle::continue_if_stopped() const {
  siginfo_t state{};
  if (waitid(P_PID, static_cast<id_t>(process_), &state, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
      state.si_pid != 0)
    ::kill(process_, SIGCONT);
}

void SandboxHandle::kill() const { ::kill(process_, SIGKILL); }

}  // namespace pvisor::launcher
