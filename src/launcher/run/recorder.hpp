#pragma once

#include "pvisor/event/output_queue.hpp"
#include "pvisor/event/reactor.hpp"
#include "pvisor/record/log_file.hpp"
#include "pvisor/record/store.hpp"

namespace pvisor::launcher {

/// Keeps one run's files. Once the workload has started, a full disk costs the record lines, which it counts,
/// and costs the run nothing.
class Recorder {
 public:
  explicit Recorder(Reactor& reactor);

  const record::RunFolder& folder() const { return created_.folder; }
  record::RunRecord& record() { return record_; }

  /// Throws if it can't.
  void open_pcap(const Path& path);
  /// Writes what is left, waiting only briefly for a reader if `in_a_hurry`. Returns why the file is
  /// incomplete, if it is.
  std::optional<std::string> close_pcap(bool in_a_hurry);

  void open_report(const Path& path);
  /// Returns what went wrong.
  std::optional<std::string> write_report();

  void add_events(std::string_view lines);
  void add_captures(std::string_view lines);
  void add_packets(std::string_view records);
  void add_metrics(record::Metrics report);

  /// Throws if it can't.
  void save_first();
  void save_soon();
  void save_last();

 private:
  Fd open_report_folder() const;
  void save();
  void complain(std::string_view what);

  Reactor& reactor_;
  Path pcap_path_;
  Path report_path_;
  Fd report_stream_;
  bool owes_report_ = false;
  std::optional<OutputQueue> pcap_;
  record::Store::Created created_;
  record::RunRecord record_;
  record::LogFile events_;
  std::optional<record::LogFile> captures_;
  std::uint64_t events_lost_ = 0;
  std::uint64_t captures_lost_ = 0;
  bool complained_ = false;
  Timer next_save_;
};

}  // namespace pvisor::launcher
