#pragma once

#include <string>

#include "pvisor/os/files.hpp"
#include "pvisor/record/run_record.hpp"

namespace pvisor::record {

/// One run's folder.
class RunFolder {
 public:
  explicit RunFolder(Path path) : path_(std::move(path)) {}

  std::string id() const { return path_.filename(); }
  const Path& path() const { return path_; }
  Path events() const { return path_ / "events.jsonl"; }
  Path captures() const { return path_ / "gateway.jsonl"; }
  Path socket() const { return path_ / "run.sock"; }

  bool is_live() const;
  /// Unless the run is live, or is only just starting. Returns whether it was removed, or with `dry_run`
  /// would be.
  bool remove_if_finished(bool dry_run) const;

  /// From the id.
  std::int64_t started_at_unix_ms() const;
  /// Not yet, while the run is only just starting.
  bool has_record() const;
  /// For a run that goes on, it also sets room aside, where there is some, so that `save_last` works on a
  /// disk that
  /// has filled since.
  void save(const RunRecord& record) const;
  /// If the room that was set aside is all there is, targets are left out, and counted, until the record
  /// fits.
  void save_last(RunRecord record) const;
  /// A record that says `running` after its owner has died is corrected to `interrupted`, on disk too.
  RunRecord load() const;

 private:
  Path path_;
};

/// The folder of all runs. An id is the start time in UTC, so sorting names sorts runs.
class Store {
 public:
  explicit Store(Path root) : root_(std::move(root)) {}

  struct Created {
    RunFolder folder;
    Fd lock;  ///< The run is live for as long as this is open, however its owner ends.
  };
  Created create() const;
  /// Newest first.
  std::vector<RunFolder> all() const;
  /// By id, by a unique prefix of one, by "last", or the newest of a name.
  RunFolder find(std::string_view reference) const;
  RunFolder newest_live() const;

 private:
  std::optional<RunFolder> find_by_name(std::string_view name) const;

  Path root_;
};

}  // namespace pvisor::record
