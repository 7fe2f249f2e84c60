#include "service.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <syslog.h>
#include <unistd.h>

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-journal.h>

#include "pvisor/base/error.hpp"
#include "pvisor/base/places.hpp"
#include "pvisor/base/sockets.hpp"

namespace pvisor::daemon {

Fd open_control_socket() {
  if (sd_listen_fds(1) > 0) return Fd(SD_LISTEN_FDS_START);
  const auto path = places::control_socket();
  if (!path)
    fail(
        "XDG_RUNTIME_DIR is not set, so there is no place for the control socket; `pvisor run` works without "
        "pvisord");
  make_private_directories(path->parent_path());
  // The lock lasts as long as this process, so a socket that nobody has locked is a dead daemon's.
  const int folder =
      check(open(path->parent_path().c_str(), O_RDONLY | O_CLOEXEC), "open {}", path->parent_path().native());
  if (flock(folder, LOCK_EX | LOCK_NB) < 0 || connect_to_path(*path))
    fail("another pvisord is listening on {}; use that one, or stop it first", path->native());
  unlink(path->c_str());
  Fd socket = listen_on_path(*path);
  check(socket.get(), "listen on {}", path->native());
  return socket;
}

DecisionLog::DecisionLog() : to_journal_(places::variable("JOURNAL_STREAM").has_value()) {
  spdlog::set_default_logger(spdlog::stderr_logger_st("pvisord"));
  spdlog::set_pattern(to_journal_ ? "%v" : "%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
}

void DecisionLog::write(const std::string& run_id, const record::Event& event) {
  if (event.kind == record::Event::Kind::close) return;
  if (const Instant now = Clock::now(); now - second_ >= std::chrono::seconds(1)) {
    second_ = now;
    written_ = 0;
  }
  // A reader that has stopped must not stop every run.
  pollfd log{.fd = STDERR_FILENO, .events = POLLOUT};
  if (++written_ > most_per_second || poll(&log, 1, 0) != 1) return;

  const std::string text = printable(event.describe());
  const bool allowed = event.verdict == record::Event::Verdict::allowed;
  const int sent =
      !to_journal_
          ? -1
          : sd_journal_send("MESSAGE=%s", text.c_str(), "PRIORITY=%d", allowed ? LOG_INFO : LOG_NOTICE,
                            "PVISOR_RUN_ID=%s", run_id.c_str(), "PVISOR_KIND=%s",
                            std::string(name_of(event.kind)).c_str(), "PVISOR_HOST=%s",
                            printable(event.host).c_str(), "PVISOR_PORT=%d", event.port, "PVISOR_VERDICT=%s",
                            std::string(name_of(event.verdict)).c_str(), "PVISOR_REASON=%s",
                            std::string(event.reason ? name_of(*event.reason) : "").c_str(), "PVISOR_RULE=%s",
                            printable(event.rule).c_str(), nullptr);
  if (sent < 0) spdlog::info("{} {}", printable(run_id), text);
}

void announce_ready() {
  spdlog::info("pvisord {} is ready", PVISOR_VERSION);
  sd_notify(0, "READY=1");
}

void announce_stopping() {
  spdlog::info("stopping");
  sd_notify(0, "STOPPING=1");
}

}  // namespace pvisor::daemon
