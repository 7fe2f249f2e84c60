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

  /// The run is live for as long as this descriptor is open, however its owner ends.
  Fd hold() const;
  bool is_live() const;

  /// From the id.
  std::int64_t started_at_unix_ms() const;
  /// Not yet, while the run is only just starting.
  bool has_record() const;
  void save(const RunRecord& record) const;
  /// A record that says `running` after its owner has died is corrected to `interrupted`, on disk too.
  RunRecord load() const;

 private:
  Path path_;
};

/// The folder of all runs. An id is the start time in UTC, so sorting names sorts runs.
class Store {
 public:
  explicit Store(Path root) : root_(std::move(root)) {}

  RunFolder create() const;
  /// Newest first.
  std::vector<RunFolder> all() const;
  /// By id, by a unique prefix of one, or "last".
  RunFolder find(std::string_view reference) const;

 private:
  Path root_;
};

}  // namespace pvisor::record
