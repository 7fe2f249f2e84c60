#include "init.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pvisor/event/signals.hpp"
#include "pvisor/os/console.hpp"
#include "pvisor/os/namespaces.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/os/process_tree.hpp"
#include "pvisor/sandbox/broker/broker.hpp"
#include "pvisor/sandbox/file_calls/attributes.hpp"
#include "pvisor/sandbox/file_calls/owners.hpp"
#include "pvisor/sandbox/files/mounts.hpp"
#include "pvisor/sandbox/network/interfaces.hpp"
#include "workload_process.hpp"

namespace pvisor::sandbox {

using control::Isolation;
using control::SandboxKind;

namespace {

/// Runs share /tmp, where programs such as Java name files by their process id. Not every kernel lets us.
void scatter_process_ids() {
  std::uint32_t random = 0;
  const auto most = parse_number(trim(read_file_if_any("/proc/sys/kernel/pid_max"))).value_or(32768);
  const Fd last(open("/proc/sys/kernel/ns_last_pid", O_WRONLY | O_CLOEXEC));
  if (last && getentropy(&random, sizeof random) == 0)
    write_all(last.get(), std::to_string(1 + random % (most - 1)));
}

}  // namespace

std::vector<Fd> isolate(std::optional<std::uint16_t> tun_mtu) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  enter_new_network();
  scatter_process_ids();
  failing_as(ErrorCode::no_namespaces, [] {
    mount_system_view();
    bring_up_loopback();
  });
  if (!tun_mtu) return {};
  std::vector<Fd> ends = listen_for_dns();
  ends.insert(ends.begin(), failing_as(ErrorCode::no_tun, [&] { return make_tun(*tun_mtu); }));
  return ends;
}

Init::Init(Reactor& reactor, Channel& launcher, Message request)
    : reactor_(reactor),
      launcher_(launcher),
      spec_(control::unpack<control::SandboxSpec>(request.body)),
      renames_(spec_.files.covered_files,
               [this](const Path& path) { launcher_.send(SandboxKind::may_uncover, path.native()); }),
      published_(reactor, PortForwarder::WorkloadIs::server) {
  if (!spec_.vm) return;
  vm_ = VmDescriptors{request.take_descriptor(0), request.take_descriptor(1)};
  std::tie(vm_errors_, vm_->error_pipe) = make_pipe();
  set_nonblocking(vm_errors_.get());
  Fd console;
  std::tie(console, vm_->init) = make_socket_pair();
  console_.emplace(reactor, std::move(console));
}

Init::~Init() {
  supervisor_.reset();  // It may hold every descriptor that we can have.
  if (!spec_.clean_up.empty()) output_of(spec_.clean_up, spec_.environment);
  kill_descendants();
}

void Init::prepare(std::optional<std::vector<Fd>> network) {
  prctl(PR_SET_DUMPABLE, 0);  // The workload is the same user, and must not act through us.
  record::Coverage coverage;
  std::vector<Fd> for_engine;
  if (spec_.isolation == Isolation::namespaces) {
    if (!network) fail("the sandbox has no network of its own");
    has_tun_ = !network->empty();
    build_file_view();
    for_engine = spec_.vm && spec_.vm->mtu != 0 ? descriptors(listen_for_qemu()) : std::move(*network);
    coverage = {.tcp = true, .udp = true, .dns = true, .own_state = true, .startup_files = true};
  } else {
    adopt_orphans();
    coverage.own_state = coverage.startup_files = spec_.files.is_confined();
  }

  WorkloadProcess workload = fork_workload(spec_, vm_);
  child_ = workload.id;
  // A reader of one of the workload's pipes must see its end when the workload closes it.
  for (const int inherited : spec_.inheritance.descriptors) close(inherited);
  vm_.reset();
  raise_descriptor_limit();
  if (spec_.isolation != Isolation::none) {
    if (Fd channel = supervise(std::move(workload.notifications))) for_engine.push_back(std::move(channel));
    coverage |= {.unix_sockets = true, .side_doors = true};
  }
  launcher_.send(SandboxKind::prepared, control::pack(coverage), std::move(for_engine));
}

void Init::build_file_view() {
  // A failure here may be a workload's doing, to have the next run fall to a driver that guards no files.
  failing_as(ErrorCode::file_view, [this] {
    view_.emplace(spec_.files);
    check(chdir(spec_.workspace.c_str()), "enter {}", spec_.workspace.native());
    if (spec_.vm) stage_exports(*spec_.vm);
  });
  mounts_ =
      Watch(reactor_, Fd(check(open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC), "watch the mounts")));
}

Fd Init::supervise(Fd notifications) {
  SupervisorConfig config{
      spec_.allowed_sockets,
      &spec_.host_ports,
      [this](std::uint16_t port) { report(SandboxKind::loopback_refused, std::to_string(port)); },
      [this](const std::string& path, bool allowed) {
        report(allowed ? SandboxKind::socket_allowed : SandboxKind::socket_denied, path);
      },
      [this](std::uint16_t port) { on_listener(port); },
      [this](const SystemCall& call) {
        return renames_.take(call) || (view_ ? check_owner(call) : change_attribute(call, spec_.files));
      },
      view_ ? view_->host_root() : root_.get()};
  if (spec_.isolation == Isolation::namespaces) {
    supervisor_ = supervise_namespace(reactor_, std::move(notifications), std::move(config));
    return {};
  }
  auto [ours, theirs] = make_socket_pair();
  supervisor_ = supervise_sockets(reactor_, std::move(notifications), std::move(config), std::move(ours));
  return std::move(theirs);
}

void Init::serve() {
  if (view_) watch_mounts();
  forward_datagrams();
  const Signals children(reactor_, std::array{SIGCHLD}, [this](int /*signal*/) { reap(); });
  launcher_.listen([this](Message message) { obey(std::move(message)); }, [this] { reactor_.stop(); });
  reactor_.run();
}

/// For what the workload can make us say without end, to a launcher that may be stopped.
void Init::report(SandboxKind kind, std::string_view body) {
  if (launcher_.unsent() < (std::size_t{1} << 20)) launcher_.send(kind, body);
}

/// Any poll of mountinfo clears its POLLPRI, and the reactor's own would. It is always readable, so each edge
/// of that is a change.
void Init::watch_mounts() {
  mounts_.note_drained();
  mounts_.when_readable([this] { watch_mounts(); });
  restore_view();
}

void Init::restore_view() {
  for (const Path& path : view_->restore()) {
    if (lapsed_.insert(path).second) launcher_.send(SandboxKind::lapsed, path.native());
    // There is nothing left to mount on, so the launcher must watch for what comes in its place.
    if (spec_.files.access_at(path) == control::FileAccess::held && !is_mount_point(path))
      launcher_.send(SandboxKind::may_uncover, path.native());
  }
}

void Init::obey(Message message) {
  const auto number = static_cast<int>(parse_number(message.body).value_or(0));
  const auto port = static_cast<std::uint16_t>(number);
  switch (message.as<SandboxKind>()) {
    case SandboxKind::go:
      if (const auto time = parse_number(message.body))  // The launcher may be stopped by then.
        deadline_.start(std::chrono::milliseconds(*time), [this] { kill_workload(); });
      return signal_workload(start_signal);
    case SandboxKind::signal:
      return pass_on(number);
    case SandboxKind::resume:
      if (!spec_.inheritance.owns_terminal || child_ == 0) return pass_on(SIGCONT);
      if (!message.body.empty()) tcsetpgrp(STDIN_FILENO, getpgid(child_));
      killpg(getpgid(child_), SIGCONT);
      return;
    case SandboxKind::kill:
      return kill_workload();
    case SandboxKind::set_host_ports:
      spec_.host_ports = control::unpack<control::HostPorts>(message.body);
      if (console_) console_->send(SandboxKind::set_host_ports, message.body);
      return forward_datagrams();
    case SandboxKind::name_askers:
      return report_askers();
    case SandboxKind::exec:
      return exec(message.take_descriptor());
    case SandboxKind::join_container:
      return join_container(number);
    case SandboxKind::uncover:
      view_->uncover(message.body);
      return renames_.on_uncovered(message.body);
    case SandboxKind::cover:
      return cover(control::unpack<control::FileCover>(message.body));
    case SandboxKind::publish:
      if (!message.descriptors.empty())
        published_.add(message.take_descriptor(), {{loopback_v4, port}, {loopback_v6(), port}});
      return;
    default:
      return;
  }
}

void Init::report_askers() {
  launcher_.send(SandboxKind::askers,
                 control::pack(supervisor_ ? supervisor_->take_askers() : control::AskerReport()));
}

void Init::exec(Fd socket) try {
  if (child_ == 0) return;
  if (console_) return console_->send(SandboxKind::exec, {}, descriptors(std::move(socket)));
  WorkloadProcess process = fork_command_server(spec_, socket);
  if (supervisor_) supervisor_->add(std::move(process.notifications));
  kill(process.id, start_signal);
} catch (const Error&) {
  // Its caller sees the socket close.
}

void Init::forward_datagrams() {
  if (!has_tun_) return;
  for (const std::uint16_t port : spec_.host_ports.udp) datagrams_.add(port);
}

void Init::join_container(pid_t process) {
  published_.connect_within(process);
  listeners_.emplace(reactor_, fmt::format("/proc/{}", process),
                     std::chrono::milliseconds(spec_.listener_poll_ms),
                     [this](std::uint16_t port) { on_listener(port); });
}

void Init::on_listener(std::uint16_t port) { report(SandboxKind::listening, std::to_string(port)); }

void Init::cover(const control::FileCover& cover) try {
  view_->cover(cover.path, cover.source);
  renames_.on_covered(cover.path);
} catch (const Error&) {
  // The workload has removed the file again.
}

void Init::kill_workload() {
  killed_ = true;
  published_.abort();
  signal_workload(SIGKILL);
}

void Init::signal_workload(int signal) const {
  if (child_ != 0) kill(child_, signal);
}

/// If we have the signal pending too, it went to the whole process group, so a workload in that group has had
/// it.
void Init::pass_on(int signal) {
  const sigset_t only = signal_set(std::array{signal});
  const timespec now{};
  const bool went_to_group = sigtimedwait(&only, nullptr, &now) == signal;
  if (!went_to_group || (child_ != 0 && getpgid(child_) != getpgrp())) signal_workload(signal);
  if (child_ == 0 && contains(ending_signals, signal)) published_.abort();
}

void Init::reap() {
  int status = 0;
  for (pid_t changed = 0; (changed = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
    if (changed != child_) continue;
    if (WIFSTOPPED(status)) {
      launcher_.send(SandboxKind::stopped, std::to_string(WSTOPSIG(status)));
    } else {
      on_workload_exit(status);
    }
  }
}

void Init::on_workload_exit(int wait_status) {
  child_ = 0;
  report_askers();
  listeners_.reset();
  datagrams_.pass_waiting();
  if (!spec_.vm || killed_) {
    supervisor_.reset();  // It may hold every descriptor that we can have.
    kill_descendants();
  }
  if (view_) restore_view();
  if (std::array<char, 1000> text{}; vm_errors_ && read(vm_errors_.get(), text.data(), text.size() - 1) > 0)
    launcher_.send(SandboxKind::vm_failed, split(text.data(), "\n").at(0));
  published_.finish([this, wait_status](std::size_t undelivered) {
    if (undelivered > 0) launcher_.send(SandboxKind::undelivered, std::to_string(undelivered));
    launcher_.send(SandboxKind::exited, std::to_string(wait_status));
  });
}

}  // namespace pvisor::sandbox
