#include "decision_log.hpp"

#include <poll.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "pvisor/os/places.hpp"
#include "pvisor/os/sockets.hpp"

namespace pvisor::engine {
namespace {

/// A terminal that systemd started passes the variable on to programs whose errors go elsewhere.
bool errors_go_to_journal() {
  struct stat stream {};
  return fstat(STDERR_FILENO, &stream) == 0 &&
         places::variable("JOURNAL_STREAM") == fmt::format("{}:{}", stream.st_dev, stream.st_ino);
}

/// In the journal's native protocol, since sd_journal_send waits for a journal that has stalled.
std::string journal_entry(const std::string& run_id, const record::Event& event) {
  std::string entry;
  const auto add = [&](std::string_view field, std::string_view value) {
    entry += fmt::format("{}={}\n", field, printable(value));
  };
  add("SYSLOG_IDENTIFIER", "pvisord");
  add("MESSAGE", event.describe());
  add("PRIORITY", std::to_string(event.verdict == record::Event::Outcome::allowed ? LOG_INFO : LOG_NOTICE));
  add("PVISOR_RUN_ID", run_id);
  add("PVISOR_KIND", name_of(event.kind));
  add("PVISOR_HOST", event.host);
  add("PVISOR_PORT", std::to_string(event.port));
  add("PVISOR_VERDICT", name_of(event.verdict));
  add("PVISOR_REASON", event.reason ? name_of(*event.reason) : "");
  add("PVISOR_RULE", event.rule);
  return entry;
}

}  // namespace

DecisionLog::DecisionLog() {
  const bool under_systemd = errors_go_to_journal();
  if (under_systemd) journal_ = connect_to_path("/run/systemd/journal/socket", SOCK_DGRAM);
  spdlog::set_default_logger(spdlog::stderr_logger_st("pvisord"));
  spdlog::set_pattern(under_systemd ? "%v" : "%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
}

void DecisionLog::write(const std::string& run_id, const record::Event& event) {
  if (event.kind == record::Event::Kind::close) return;
  if (const Instant now = Clock::now(); now - second_ >= std::chrono::seconds(1)) {
    second_ = now;
    written_ = {};
  }
  if (++written_.at(event.verdict == record::Event::Outcome::denied ? 1 : 0) > most_per_second) return;
  if (journal_) {
    const std::string entry = journal_entry(run_id, event);
    if (send(journal_.get(), entry.data(), entry.size(), 0) >= 0 || errno == EAGAIN) return;
  }
  // A pipe with room takes this much at once.
  constexpr std::size_t longest_line = 4000;
  if (pollfd log{.fd = STDERR_FILENO, .events = POLLOUT}; poll(&log, 1, 0) == 1)
    spdlog::info("{}", printable(run_id + " " + event.describe()).substr(0, longest_line));
}

}  // namespace pvisor::engine
