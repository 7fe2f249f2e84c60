#include "pvisor/launcher/run/recorder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "pvisor/base/error.hpp"
#include "pvisor/os/console.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/record/pcap.hpp"

namespace pvisor::launcher {
namespace {

std::optional<record::LogFile> open_pcap(const std::optional<Path>& path) {
  if (!path) return std::nullopt;
  record::LogFile file(*path);
  check(file.append(record::pcap_header()) ? 0 : -1, "write {}", path->native());
  return file;
}

Path reserve_in(const record::RunFolder& folder) { return folder.path() / "reserve"; }

}  // namespace

Recorder::Recorder(Reactor& reactor, const std::optional<Path>& pcap)
    : pcap_path_(pcap),
      folder_(record::Store(places::runs()).create()),
      hold_(folder_.hold()),
      record_{.run_id = folder_.id(), .started_at_unix_ms = unix_ms()},
      events_(folder_.events()),
      next_save_(reactor) {}

void Recorder::add_events(std::string_view lines) {
  if (events_.append(lines)) return;
  complain(fmt::format("cannot write {}: {}", folder_.events().native(), error_text(errno)));
  events_lost_ += static_cast<std::uint64_t>(std::ranges::count(lines, '\n'));
}

void Recorder::add_captures(std::string_view lines) try {
  if (!captures_) captures_.emplace(folder_.captures());
  check(captures_->append(lines) ? 0 : -1, "write {}", folder_.captures().native());
} catch (const Error& error) {
  complain(error.what());
  ++captures_lost_;
}

void Recorder::add_packets(std::string_view records) {
  if (!pcap_ || pcap_->append(records)) return;
  complain(fmt::format("cannot write the pcap file: {}", error_text(errno)));
  ++captures_lost_;
}

void Recorder::add_metrics(record::Metrics report) {
  report.counters.events_dropped += events_lost_;
  report.counters.captures_dropped += captures_lost_;
  record_.network_interception_metrics.update(std::move(report));
  save_soon();
}

void Recorder::save_first() {
  folder_.save(record_);
  pcap_ =
      open_pcap(pcap_path_);  // Only now, so that a run which can't start leaves an earlier capture alone.
}

void Recorder::save_soon() {
  if (next_save_.running()) return;
  next_save_.start(std::chrono::milliseconds(400), [this] {
    // Room set aside while there is some, so that the last save works on a disk that has filled since.
    if (const Fd reserve(open(reserve_in(folder_).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
        reserve) {
      posix_fallocate(reserve.get(), 0, 64L * 1024);
    }
    save();
  });
}

void Recorder::save_last() {
  next_save_.cancel();
  unlink(reserve_in(folder_).c_str());
  complained_ = false;
  save();
}

void Recorder::save() try { folder_.save(record_); } catch (const Error& error) {
  complain(error.what());
}

void Recorder::complain(std::string_view what) {
  if (!std::exchange(complained_, true))
    tell_user(fmt::format("{}; the record will be incomplete until there is room", what));
}

}  // namespace pvisor::launcher
