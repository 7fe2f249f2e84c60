#include <sys/wait.h>

#include <set>

#include "pvisor/event/signals.hpp"
#include "pvisor/launcher/monitor/monitor.hpp"
#include "pvisor/os/console.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/os/process_tree.hpp"
#include "pvisor/os/socket_lookup.hpp"
#include "pvisor/os/sockets.hpp"
#include "pvisor/policy/judge.hpp"

namespace pvisor::launcher {
namespace {

using control::SandboxKind;

/// libc tries these by itself, and does without them.
bool is_routine(const std::string& path) {
  return std::ranges::any_of(
      spellings("/run/nscd/", "/run/systemd/resolve/", "/run/systemd/userdb/", "/run/systemd/journal/",
                "/run/avahi-daemon/", "/var/lib/sss/pipes/", "/dev/log"),
      [&](std::string_view start) {
        return path.starts_with(start) || path.starts_with("/var" + std::string(start));
      });
}

class WorkloadMonitor final : public Monitor {
 public:
  WorkloadMonitor(const LaunchRequest& request, Delegate& run, SandboxHandle& sandbox, pid_t spared)
      : request_(request),
        caller_(request.caller),
        files_(request.files),
        run_(run),
        sandbox_(sandbox),
        spared_(spared),
        lingers_(request.settings.executor == ExecutorKind::vm),
        has_own_network_(sandbox.isolation() == control::Isolation::namespaces ||
                         (request.settings.executor == ExecutorKind::container &&
                          request.settings.network != NetworkMode::proxy)) {
    for (const Publication& publication : request.settings.publish) {
      if (!publication.is_optional && !publish(publication))
        throw failure("cannot publish on port {}: {}", publication.host_port, error_text(errno))
            .with_remedy("choose another with --publish HOSTPORT:{}", publication.port);
    }
  }

  void start(const std::string& deadline) override {
    sandbox_.init().listen([this](const Message& message) { on_message(message); },
                           [this] { on_init_lost(); });
    files_.start([this](const control::FileCover& cover) { send(SandboxKind::cover, control::pack(cover)); });
    send(SandboxKind::go, deadline);
    for (const int inherited : caller_.inheritance.descriptors) close(inherited);
  }

  void signal(int signal) override {
    if (signal == SIGCONT)
      return send(SandboxKind::resume, tcgetpgrp(STDIN_FILENO) == getpgrp() ? "foreground" : "");
    if (contains(ending_signals, signal)) sandbox_.continue_if_stopped();
    send(SandboxKind::signal, std::to_string(signal));
  }

  void kill() override { send(SandboxKind::kill); }

  void kill_sandbox() override {
    sandbox_.kill();
    kill_orphans();
  }

  void on_policy_change() override {
    send(SandboxKind::set_host_ports, control::pack(request_.host_ports()));
  }

  void name_asker(Source source, const AskerNames::Done& done) override {
    if (askers_.find(source, done)) send(SandboxKind::name_askers);
  }

  void exec(Fd socket) override {
    if (request_.settings.executor == ExecutorKind::container)
      throw failure("`pvisor exec` works on the host and in a VM")
          .with_remedy("for a container, use `podman exec pvisor-{}`", request_.spec.run_id);
    if (has_exited_) fail("the run's command has exited");
    send(SandboxKind::exec, {}, descriptors(std::move(socket)));
  }

 private:
  void send(SandboxKind kind, std::string_view body = {}, std::vector<Fd> descriptors = {}) {
    if (!has_exited_) sandbox_.init().send(kind, body, std::move(descriptors));
  }

  void on_message(const Message& message) {
    const auto number = static_cast<int>(parse_number(message.body).value_or(0));
    switch (message.as<SandboxKind>()) {
      case SandboxKind::exited:
        return on_exit(number);
      case SandboxKind::vm_failed:
        vm_failed_ = true;
        return run_.on_own_failure(message.body);
      case SandboxKind::socket_allowed:
      case SandboxKind::socket_denied:
        return note_socket(message.body, message.as<SandboxKind>() == SandboxKind::socket_allowed);
      case SandboxKind::stopped:
        return on_stop(number);
      case SandboxKind::listening:
        return on_listening(static_cast<std::uint16_t>(number));
      case SandboxKind::askers:
        if (askers_.add(control::unpack<control::AskerReport>(message.body))) send(SandboxKind::name_askers);
        return;
      case SandboxKind::loopback_refused:
        return on_loopback_refused(static_cast<std::uint16_t>(number));
      case SandboxKind::undelivered:
        return tell_user(run_.record().error.emplace(fmt::format(
            "{} clients of a published port were reset before they had all that was sent", number)));
      case SandboxKind::may_uncover:
        files_.watch(message.body);
        return send(SandboxKind::uncover, message.body);
      case SandboxKind::lapsed:
        return on_lapse(message.body);
      default:
        return;
    }
  }

  void on_stop(int signal) const {
    // SIGSTOP may come from a debugger inside, which would not know to continue us.
    if (signal == SIGSTOP && !caller_.inheritance.owns_terminal) return;
    stop_self(signal);
    ::kill(getpid(), SIGCONT);  // Where no shell could continue us, the kernel skips the stop.
  }

  void on_listening(std::uint16_t port) {
    constexpr std::size_t most_published = 256;
    if (published_.contains(port)) return;
    const auto& named = request_.settings.publish;
    const auto of_preset = std::ranges::find(named, port, &Publication::port);
    if (of_preset != named.end() && publish(*of_preset)) return;
    if (!request_.settings.publish_all) return hint_at_publishing(port);
    if (published_.size() < most_published) {
      if (publish({port, port})) return;
      const auto spare = local_endpoint(listen_on({loopback_v4}).get());
      tell_user(
          spare && publish({spare->port, port})
              ? fmt::format("port {} is taken here, so the workload's is at localhost:{}", port, spare->port)
              : fmt::format("cannot publish port {}: {}", port, error_text(errno)));
    } else if (!std::exchange(has_met_port_limit_, true)) {
      tell_user(fmt::format("port {} and later ones are not published, since {} are already", port,
                            most_published));
    }
  }

  /// A port that the kernel chose is most often a test's.
  void hint_at_publishing(std::uint16_t port) {
    constexpr std::uint16_t first_chosen_by_kernel = 32768;
    if (port < first_chosen_by_kernel && !request_.settings.quiet && !is_terminal_taken() &&
        !std::exchange(has_hinted_, true))
      tell_user(
          fmt::format("the workload listens on port {0}; to reach it from outside, add --publish {0}", port));
  }

  /// If the host has a server there, that is likely what the workload wanted.
  void on_loopback_refused(std::uint16_t port) {
    const policy::Destination destination{policy::Host::localhost(), port, policy::Transport::tcp_tunnel};
    if (request_.settings.network == NetworkMode::off || published_on_.contains(port) ||
        (tcp_listeners_at({loopback_v4, port}).empty() && tcp_listeners_at({loopback_v6(), port}).empty()))
      return;
    const policy::Verdict verdict = policy::Judge(request_.spec.policy).admit(destination);
    if (verdict.by_rule && verdict.allowed()) return;
    run_.note(record::Event::about(destination)
                  .with(verdict.allowed() ? policy::Verdict{Reason::not_in_allowlist} : verdict));
  }

  void on_lapse(const std::string& path) {
    record::Coverage& covers = run_.record().network_interception.covers;
    covers.startup_files = covers.own_state = false;
    tell_user(fmt::format(
        "{} was replaced during the run, despite its protection; check it, unless you did that yourself",
        path));
  }

  void on_init_lost() {
    if (has_exited_) return;
    tell_user(run_.record().error.emplace("the sandbox's first process was killed") +
              ", and the workload with it");
    kill_orphans();
    on_exit(SIGKILL);
  }

  void kill_orphans() const {
    if (sandbox_.isolation() != control::Isolation::namespaces) kill_descendants(spared_);
  }

  void on_exit(int wait_status) {
    has_exited_ = true;
    askers_.close();
    // Only if the workload still had the terminal: after `bg` it is the shell's.
    const auto& mode = caller_.terminal;
    if (mode && killpg(tcgetpgrp(STDIN_FILENO), 0) < 0) tcsetpgrp(STDIN_FILENO, getpgrp());
    // A shell does this after a program that was killed, but to the shell we exit normally.
    if (mode && WIFSIGNALED(wait_status) && tcgetpgrp(STDIN_FILENO) == getpgrp())
      tcsetattr(STDIN_FILENO, TCSADRAIN, &*mode);
    // The console closes a stream that it can't write, so that SIGPIPE is our failure and not the workload's.
    if (vm_failed_ && exit_code_of(wait_status) == 128 + SIGPIPE) wait_status = 0;
    run_.on_guest_exit(wait_status);
    // Its namespaces can then be torn down while the engine finishes. A VM or a container is the link's other
    // end.
    if (sandbox_.isolation() == control::Isolation::namespaces && !lingers_) sandbox_.release();
  }

  void note_socket(const std::string& path, bool allowed) {
    record::Event event{.kind = record::Event::Kind::unix_socket, .host = path};
    if (allowed) {
      event.rule = "--allow-unix";
    } else {
      event.with({Reason::unix_socket});
      if (is_routine(path)) event.detail = "a routine attempt, which is not counted";
    }
    run_.note(event);
  }

  /// False if the host's port is taken.
  bool publish(Publication publication) {
    published_.insert(publication.port);
    published_on_.insert(publication.host_port);
    // Without a network namespace, the workload's servers are on the host's loopback already.
    if (!has_own_network_ && publication.host_port == publication.port) return true;
    for (const IpAddress address : {loopback_v4, loopback_v6()}) {
      Fd listener = listen_on({address, publication.host_port});
      if (!listener && address.is_v4()) return false;
      if (listener)
        send(SandboxKind::publish, std::to_string(publication.port), descriptors(std::move(listener)));
    }
    run_.record().published[std::to_string(publication.port)] = publication.host_port;
    return true;
  }

  LaunchRequest request_;
  const Caller& caller_;
  RunFiles& files_;
  Delegate& run_;
  SandboxHandle& sandbox_;
  pid_t spared_;
  bool lingers_;
  bool has_own_network_;
  bool has_exited_ = false;
  bool has_met_port_limit_ = false;
  bool vm_failed_ = false;
  AskerNames askers_;
  bool has_hinted_ = false;
  std::set<std::uint16_t> published_;
  std::set<std::uint16_t> published_on_;  // The host's ports.
};

}  // namespace

std::unique_ptr<Monitor> monitor_workload(const LaunchRequest& request, Monitor::Delegate& run,
                                          SandboxHandle& sandbox, pid_t spared) {
  return std::make_unique<WorkloadMonitor>(request, run, sandbox, spared);
}

}  // namespace pvisor::launcher
