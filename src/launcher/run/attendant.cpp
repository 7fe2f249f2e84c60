#include "pvisor/launcher/run/attendant.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include "pvisor/base/error.hpp"
#include "pvisor/event/signals.hpp"
#include "pvisor/os/console.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/os/process_tree.hpp"
#include "pvisor/os/sockets.hpp"

namespace pvisor::launcher {
namespace {

/// libc tries these by itself, and does without them.
bool is_routine(const std::string& path) {
  return std::ranges::any_of(
      spellings("/run/nscd/", "/run/systemd/resolve/", "/run/systemd/userdb/", "/run/systemd/journal/",
                "/run/avahi-daemon/", "/var/lib/sss/pipes/", "/dev/log"),
      [&](std::string_view start) {
        return path.starts_with(start) || path.starts_with("/var" + std::string(start));
      });
}

}  // namespace

Attendant::Attendant(Run& session, SandboxHandle& workload, const Job& job)
    : session_(session), init_(workload.init()), job_(job), timeout_(session.reactor()) {
  session.record().network_interception.covers |= workload.coverage();
  for (const Publication& publication : session.settings().publish) {
    if (!publish(publication))
      fail("cannot publish on port {}: {}; choose another with --publish HOSTPORT:{}", publication.host_port,
           error_text(errno), publication.port);
  }
}

void Attendant::attend() {
  Reactor& reactor = session_.reactor();
  session_.begin();
  const Signals signals(reactor, forwarded_signals, [this](int signal) { on_signal(signal); });
  session_.on_engine_lost = [this] { init_.send(InitKind::kill); };
  session_.on_policy_changed = [this] {
    init_.send(InitKind::set_policy, control::encode(session_.spec().policy));
  };
  init_.listen([this](const Message& message) { on_message(message); },
               [this] {
                 if (wait_status_) return;
                 session_.record().error = "the sandbox's first process was killed";
                 tell_user(*session_.record().error + ", and the workload with it");
                 if (job_.isolation != sandbox::Isolation::namespaces)
                   kill_descendants(session_.private_engine());
                 on_exit(SIGKILL);
               });
  if (const auto limit = session_.settings().timeout) {
    timeout_.start(*limit, [this] {
      timed_out_ = true;
      init_.send(InitKind::signal, std::to_string(SIGTERM));
      timeout_.start(std::chrono::seconds(3), [this] { init_.send(InitKind::kill); });
    });
  }
  init_.send(InitKind::go);
  for (const int inherited : job_.inheritance.descriptors) close(inherited);
  while (!wait_status_) reactor.run();

  if (const std::string failure = job_.own_failure(); !failure.empty())
    tell_user(session_.record().error.emplace(failure));
  if (timed_out_) tell_user(session_.record().error.emplace("the time that --timeout allows ran out"));
  session_.end(timed_out_ ? exit_code::timed_out : exit_code_of(*wait_status_),
               timed_out_ || WIFSIGNALED(*wait_status_));
}

void Attendant::on_signal(int signal) {
  if (wait_status_) {
    if (signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT) session_.cut_short();
  } else if (signal == SIGCONT) {
    init_.send(InitKind::resume, tcgetpgrp(STDIN_FILENO) == getpgrp() ? "foreground" : "");
  } else {
    init_.send(InitKind::signal, std::to_string(signal));
  }
}

void Attendant::on_message(const Message& message) {
  const auto number = static_cast<int>(parse_number(message.body).value_or(0));
  const auto kind = message.as<InitKind>();
  if (kind == InitKind::exited) on_exit(number);
  if (kind == InitKind::socket_allowed || kind == InitKind::socket_denied)
    note_socket(message.body, kind == InitKind::socket_allowed);
  // SIGSTOP may come from a debugger inside, which would not know to continue us.
  if (kind == InitKind::stopped && (number != SIGSTOP || job_.inheritance.owns_terminal)) {
    stop_self(number);
    kill(getpid(), SIGCONT);  // Where no shell could continue us, the kernel skips the stop.
  }
  if (const auto port = static_cast<std::uint16_t>(number);
      kind == InitKind::listening && published_.size() < 256 && !published_.contains(port)) {
    if (!publish({port, port})) tell_user(fmt::format("cannot publish port {}: {}", port, error_text(errno)));
  }
  if (kind == InitKind::undelivered) {
    tell_user(session_.record().error.emplace(
        fmt::format("{} clients of a published port stopped reading, and were reset", number)));
  }
  if (kind == InitKind::lapsed) {
    record::Coverage& covers = session_.record().network_interception.covers;
    covers.startup_files = covers.own_state = false;
    tell_user(fmt::format(
        "{} was replaced during the run, despite its protection; check it, unless you did that yourself",
        message.body));
  }
}

void Attendant::on_exit(int wait_status) {
  wait_status_ = wait_status;
  timeout_.cancel();
  // Only if the workload still had the terminal: after `bg` it is the shell's.
  const auto& mode = job_.inheritance.terminal;
  if (mode && killpg(tcgetpgrp(STDIN_FILENO), 0) < 0) tcsetpgrp(STDIN_FILENO, getpgrp());
  // A shell does this after a program that was killed, but to the shell we exit normally.
  if (mode && WIFSIGNALED(wait_status) && tcgetpgrp(STDIN_FILENO) == getpgrp())
    tcsetattr(STDIN_FILENO, TCSADRAIN, &*mode);
  session_.reactor().stop();
}

void Attendant::note_socket(const std::string& path, bool allowed) {
  record::Event event{.kind = record::Event::Kind::unix_socket, .host = path};
  if (allowed) {
    event.rule = "--allow-unix";
  } else {
    event.verdict = record::Event::Outcome::denied;
    event.reason = Reason::unix_socket;
    if (is_routine(path)) event.detail = "a routine attempt, which is not counted";
  }
  session_.note(event);
}

bool Attendant::publish(Publication publication) {
  published_.insert(publication.port);
  // Without a network namespace, the workload's servers are on the host's loopback already.
  if (job_.isolation != sandbox::Isolation::namespaces && publication.host_port == publication.port)
    return true;
  for (const IpAddress address : {loopback_v4, loopback_v6()}) {
    Fd listener = listen_on({address, publication.host_port});
    if (!listener && address.is_v4()) return false;
    if (listener)
      init_.send(InitKind::publish, std::to_string(publication.port), descriptors(std::move(listener)));
  }
  return true;
}

}  // namespace pvisor::launcher
