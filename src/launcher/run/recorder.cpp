#include "recorder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "pvisor/base/error.hpp"
#include "pvisor/base/limits.hpp"
#include "pvisor/launcher/config/links.hpp"
#include "pvisor/os/console.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/record/pcap.hpp"
#include "pvisor/tree/tree.hpp"

namespace pvisor::launcher {

Recorder::Recorder(Reactor& reactor)
    : reactor_(reactor),
      created_(record::Store(places::runs()).create()),
      record_{.run_id = folder().id(), .started_at_unix_ms = unix_ms()},
      events_(folder().events()),
      next_save_(reactor) {}

void Recorder::open_pcap(const Path& path) {
  pcap_path_ = path;
  refuse_planted_links(path);
  pcap_.emplace(reactor_, Fd(check(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600),
                                   "create {}", path.native())));
  pcap_->write(record::pcap_header());
  if (pcap_->error() != 0) fail("cannot write {}: {}", path.native(), error_text(pcap_->error()));
}

std::optional<std::string> Recorder::close_pcap(bool in_a_hurry) {
  if (!pcap_) return std::nullopt;
  pcap_->drain(in_a_hurry ? std::chrono::seconds(1) : Limits().delivery_stall);
  // A reader that leaves, as `head` does, has all that it wanted.
  if (pcap_->size() == 0 && (pcap_->error() == 0 || pcap_->error() == EPIPE)) return std::nullopt;
  return fmt::format("cannot write {}: {}", pcap_path_.native(),
                     pcap_->error() != 0 ? error_text(pcap_->error()) : "nobody reads it");
}

Fd Recorder::open_report_folder() const {
  const Path folder = report_path_.parent_path();
  refuse_planted_links(folder);
  check(access(folder.c_str(), W_OK | X_OK), "write the report {}", report_path_.native());
  return tree::open_folder(std::filesystem::canonical(folder));
}

void Recorder::open_report(const Path& path) {
  report_path_ = path;
  if (is_special(path)) {
    report_stream_ =
        Fd(check(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC), "write the report {}", path.native()));
  } else {
    open_report_folder();
  }
  owes_report_ = true;
}

/// The workload may have been able to write there, so the folder is found anew, and the file is put in place
/// of whatever has its name.
std::optional<std::string> Recorder::write_report() try {
  if (!std::exchange(owes_report_, false)) return std::nullopt;
  if (report_stream_) {
    check(write_all(report_stream_.get(), to_text(record_)) ? 0 : -1, "write it");
  } else {
    tree::put(open_report_folder().get(), report_path_.filename(), S_IFREG | 0600, to_text(record_));
  }
  return std::nullopt;
} catch (const std::runtime_error& error) {
  return fmt::format("the report {} is missing: {}", report_path_.native(), error.what());
}

void Recorder::add_events(std::string_view lines) {
  if (events_.append(lines)) return;
  complain(fmt::format("cannot write {}: {}", folder().events().native(), error_text(errno)));
  events_lost_ += static_cast<std::uint64_t>(std::ranges::count(lines, '\n'));
}

void Recorder::add_captures(std::string_view lines) try {
  if (!captures_) captures_.emplace(folder().captures());
  check(captures_->append(lines) ? 0 : -1, "write {}", folder().captures().native());
} catch (const Error& error) {
  complain(error.what());
  ++captures_lost_;
}

void Recorder::add_packets(std::string_view records) {
  constexpr std::size_t largest_backlog = std::size_t{32} << 20;
  if (pcap_ && pcap_->size() < largest_backlog) return pcap_->write(records);
  ++captures_lost_;
}

void Recorder::add_metrics(record::Metrics report) {
  report.counters.events_dropped += events_lost_;
  report.counters.captures_dropped += captures_lost_;
  record_.network_interception_metrics.update(std::move(report));
  save_soon();
}

void Recorder::save_first() { folder().save(record_); }

void Recorder::save_soon() {
  if (next_save_.running()) return;
  next_save_.start(std::chrono::milliseconds(400), [this] { save(); });
}

void Recorder::save_last() try {
  next_save_.cancel();
  folder().save_last(record_);
} catch (const Error& error) {
  tell_user(fmt::format("{}, so the record does not say how the run ended", error.what()));
}

void Recorder::save() try { folder().save(record_); } catch (const Error& error) {
  complain(error.what());
}

void Recorder::complain(std::string_view what) {
  if (!std::exchange(complained_, true))
    tell_user(fmt::format("{}; the record will be incomplete until there is room", what));
}

}  // namespace pvisor::launcher
