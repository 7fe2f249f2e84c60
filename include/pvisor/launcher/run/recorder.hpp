#pragma once

#include "pvisor/event/reactor.hpp"
#include "pvisor/record/log_file.hpp"
#include "pvisor/record/store.hpp"

namespace pvisor::launcher {

/// Keeps one run's files. Once the workload has started, a full disk costs the record lines, which it counts,
/// and costs the run nothing.
class Recorder {
 public:
  Recorder(Reactor& reactor, const std::optional<Path>& pcap);

  const record::RunFolder& folder() const { return folder_; }
  record::RunRecord& record() { return record_; }

  void add_events(std::string_view lines);
  void add_captures(std::string_view lines);
  void add_packets(std::string_view records);
  void add_metrics(record::Metrics report);

  /// Throws if it can't.
  void save_first();
  void save_soon();
  void save_last();

 private:
  void save();
  void complain(std::string_view what);

  std::optional<Path> pcap_path_;
  std::optional<record::LogFile> pcap_;
  record::RunFolder folder_;
  Fd hold_;
  record::RunRecord record_;
  record::LogFile events_;
  std::optional<record::LogFile> captures_;
  std::uint64_t events_lost_ = 0;
  std::uint64_t captures_lost_ = 0;
  bool complained_ = false;
  Timer next_save_;
};

}  // namespace pvisor::launcher
