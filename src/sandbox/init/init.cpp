#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pvisor/base/error.hpp"
#include "pvisor/control/protocol.hpp"
#include "pvisor/event/channel.hpp"
#include "pvisor/event/signals.hpp"
#include "pvisor/launcher/executor/job.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/os/process_tree.hpp"
#include "pvisor/policy/judge.hpp"
#include "pvisor/record/run_record.hpp"
#include "pvisor/sandbox/network/interfaces.hpp"
#include "pvisor/sandbox/network/port_forwarder.hpp"
#include "pvisor/sandbox/supervisor/supervisor.hpp"

namespace pvisor::sandbox {
namespace {

using launcher::InitKind;
using launcher::Job;

/// The workload's process, until it becomes the workload. It reports like init, and waits for the same word.
int become_workload(const Job& job, Fd socket) {
  std::vector<int> kept = job.all_descriptors();
  kept.push_back(socket.get());
  close_descriptors_except(kept);
  {
    Reactor reactor;
    Channel init(reactor, std::move(socket));
    try {
      Fd notifications = confine_workload(job.isolation);
      init.send(InitKind::prepared, {},
                notifications ? descriptors(std::move(notifications)) : std::vector<Fd>());
    } catch (const Error& error) {
      init.send(InitKind::failed, error.what());
    }
  }
  // Not through the channel: reading a socket is by now a call for a supervisor that may never come.
  const sigset_t go = signal_set(std::array{SIGRTMIN});
  while (sigwaitinfo(&go, nullptr) < 0) continue;
  if (job.inheritance.owns_terminal && setpgid(0, 0) == 0) tcsetpgrp(STDIN_FILENO, getpid());
  sigprocmask(SIG_SETMASK, &job.inheritance.blocked_signals, nullptr);
  return job.body();
}

/// The workload's parent: PID 1 of its namespaces, or else the adopter of its orphans. It builds the sandbox,
/// hosts the supervisor, and sees to it that nothing outlives the run.
class Init {
 public:
  Init(const Job& job, Fd launcher)
      : job_(job),
        host_network_(network_of(launcher.get())),
        launcher_(reactor_, std::move(launcher)),
        published_(reactor_, PortForwarder::WorkloadIs::server) {}

  int run() {
    try {
      prepare();
    } catch (const std::runtime_error& error) {
      launcher_.send(failure_, error.what());
      launcher_.flush();
      return leave();
    }
    if (view_) watch_mounts();
    const Signals children(reactor_, std::array{SIGCHLD}, [this](int /*signal*/) { reap(); });
    launcher_.listen([this](Message message) { obey(std::move(message)); }, [this] { reactor_.stop(); });
    reactor_.run();
    return leave();
  }

 private:
  void prepare() {
    if (!launcher_.await()) fail("the launcher has gone");
    // We hold the caller's environment, and the workload is the same user.
    prctl(PR_SET_DUMPABLE, 0);
    // Under the launcher's name, `killall` would signal us both, which we take for a signal to the whole
    // group.
    prctl(PR_SET_NAME, "sandbox-init");
    record::Coverage coverage;
    std::vector<Fd> for_engine;
    if (job_.isolation == Isolation::namespaces) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      for_engine = build_sandbox();
      coverage = {.tcp = true, .udp = true, .dns = true, .own_state = true, .startup_files = true};
    } else {
      adopt_orphans();
    }

    auto [ours, theirs] = make_socket_pair();
    child_ = spawn([&, &socket = theirs] { return become_workload(job_, std::move(socket)); });
    theirs.reset();
    // A reader of one of the workload's pipes must see its end when the workload closes it.
    for (const int inherited : job_.all_descriptors()) close(inherited);
    raise_descriptor_limit();
    auto report = Channel(reactor_, std::move(ours)).await();
    if (!report) fail("the workload's process was killed while it was being confined");
    if (report->as<InitKind>() == InitKind::failed) throw Error(report->body);
    if (job_.isolation != Isolation::none) {
      supervise(report->take_descriptor(), for_engine);
      coverage |= {.unix_sockets = true, .side_doors = true};
    }
    launcher_.send(InitKind::prepared, control::encode(coverage), std::move(for_engine));
  }

  std::vector<Fd> build_sandbox() {
    mount_system_view();
    // From here a failure may be a workload's doing, to have the next run fall to a driver that guards no
    // files.
    failure_ = InitKind::refused;
    view_.emplace(job_.files);
    job_.add_mounts();
    check(chdir(job_.workspace.c_str()), "enter {}",
          job_.workspace.native());  // Again, through the new mounts.
    failure_ = InitKind::failed;
    mounts_ =
        Watch(reactor_, Fd(check(open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC), "watch the mounts")));
    bring_up_loopback();
    if (!job_.tun_mtu) return {};
    std::vector<Fd> ends = listen_for_dns();
    ends.insert(ends.begin(), make_tun(*job_.tun_mtu));
    return ends;
  }

  void supervise(Fd notifications, std::vector<Fd>& for_engine) {
    judge_.emplace(job_.policy);
    SupervisorConfig config{job_.allowed_sockets,
                            [this](std::uint16_t port) {
                              return judge_->host_loopback(port, policy::Transport::tcp_tunnel).has_value();
                            },
                            [this](const std::string& path, bool allowed) {
                              report(allowed ? InitKind::socket_allowed : InitKind::socket_denied, path);
                            },
                            [this](std::uint16_t port) {
                              if (job_.reports_listeners) report(InitKind::listening, std::to_string(port));
                            }};
    if (job_.isolation == Isolation::namespaces) {
      supervisor_ = supervise_namespace(reactor_, std::move(notifications), std::move(config), host_network_);
      return;
    }
    auto [ours, theirs] = make_socket_pair();
    for_engine.push_back(std::move(theirs));
    supervisor_ = supervise_sockets(reactor_, std::move(notifications), std::move(config), std::move(ours),
                                    job_.nameservers);
  }

  /// For what the workload can make us say without end, to a launcher that may be stopped.
  void report(InitKind kind, std::string_view body) {
    if (launcher_.unsent() < (std::size_t{1} << 20)) launcher_.send(kind, body);
  }

  /// In this order, since starting to wait swallows the news of a change that has already happened.
  void watch_mounts() {
    mounts_.when_urgent([this] { watch_mounts(); });
    restore_view();
  }

  void restore_view() {
    for (const Path& path : view_->restore()) {
      if (lapsed_.insert(path).second) launcher_.send(InitKind::lapsed, path.native());
    }
  }

  void obey(Message message) {
    const auto number = static_cast<int>(parse_number(message.body).value_or(0));
    switch (message.as<InitKind>()) {
      case InitKind::go:
        return signal_workload(SIGRTMIN);
      case InitKind::signal:
        return pass_on(number);
      case InitKind::resume:
        if (!job_.inheritance.owns_terminal || child_ == 0) return pass_on(SIGCONT);
        if (!message.body.empty()) tcsetpgrp(STDIN_FILENO, getpgid(child_));
        killpg(getpgid(child_), SIGCONT);
        return;
      case InitKind::kill:
        killed_ = true;
        published_.abort();
        return signal_workload(SIGKILL);
      case InitKind::set_policy:
        judge_.emplace(control::decode<policy::Policy>(message.body));
        return;
      case InitKind::publish:
        return published_.add(message.take_descriptor(),
                              {{loopback_v4, static_cast<std::uint16_t>(number)},
                               {loopback_v6(), static_cast<std::uint16_t>(number)}});
      default:
        return;
    }
  }

  void signal_workload(int signal) const {
    if (child_ != 0) kill(child_, signal);
  }

  /// A signal that we have too went to the whole process group, so a workload in that group has had it.
  void pass_on(int signal) const {
    const sigset_t only = signal_set(std::array{signal});
    const timespec now{};
    const bool went_to_group = sigtimedwait(&only, nullptr, &now) == signal;
    if (!went_to_group || (child_ != 0 && getpgid(child_) != getpgrp())) signal_workload(signal);
  }

  void reap() {
    int status = 0;
    for (pid_t changed = 0; (changed = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
      if (changed != child_) continue;
      if (WIFSTOPPED(status)) {
        launcher_.send(InitKind::stopped, std::to_string(WSTOPSIG(status)));
        continue;
      }
      child_ = 0;
      if (!job_.lingers || killed_) kill_descendants();
      if (view_) restore_view();
      published_.finish([this, status](std::size_t undelivered) {
        if (undelivered > 0) launcher_.send(InitKind::undelivered, std::to_string(undelivered));
        launcher_.send(InitKind::exited, std::to_string(status));
      });
    }
  }

  int leave() {
    job_.clean_up();
    kill_descendants();
    return 0;
  }

  const Job& job_;
  std::uint64_t host_network_;
  Reactor reactor_;
  Channel launcher_;
  std::optional<FileView> view_;
  Watch mounts_;
  std::optional<policy::Judge> judge_;
  Pending supervisor_;
  PortForwarder published_;
  pid_t child_ = 0;
  bool killed_ = false;
  InitKind failure_ = InitKind::failed;
  std::set<Path> lapsed_;
};

}  // namespace

int be_init(const Job& job, Fd launcher) {
  std::vector<int> kept = job.all_descriptors();
  kept.push_back(launcher.get());
  close_descriptors_except(kept);
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  Init init(job, std::move(launcher));
  _exit(init.run());
}

}  // namespace pvisor::sandbox
