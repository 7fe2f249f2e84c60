#pragma once

#include <map>
#include <optional>
#include <string>

#include <nlohmann/json_fwd.hpp>

#include "pvisor/policy/rule.hpp"
#include "pvisor/record/coverage.hpp"
#include "pvisor/record/files.hpp"
#include "pvisor/record/metrics.hpp"

namespace pvisor::record {

enum class State : std::uint8_t { running, completed, failed, cancelled, interrupted };
constexpr auto names_of(State /*tag*/) {
  return spellings("running", "completed", "failed", "cancelled", "interrupted");
}

enum class Driver : std::uint8_t { vm, netns, seccomp, proxy, none };
constexpr auto names_of(Driver /*tag*/) {
  return spellings("vm-lwip", "linux-netns", "linux-seccomp-notify", "explicit-proxy", "none");
}

struct Interception {
  Driver driver = Driver::none;
  bool enforcing = true;
  /// pvisor did not start the guest, so it can speak for its own link only.
  bool link_only = false;
  Coverage covers;
  Strings allowed_unix_sockets;
  std::string accelerator;  ///< Of a VM: "kvm" or "tcg".

  std::string_view strength() const { return enforcing ? "non-bypassable" : "cooperative"; }
  std::string_view mode() const { return enforcing ? "enforce" : "observe"; }
};

/// A driver that was passed over.
struct Degradation {
  std::string driver;
  std::string reason;
};

/// run.json
struct RunRecord {
  static constexpr int schema_version = 1;

  std::string run_id;
  std::optional<std::string> name;
  Strings command;
  std::string executor;
  std::string workspace;
  std::int64_t started_at_unix_ms = 0;
  std::optional<std::int64_t> finished_at_unix_ms;
  std::optional<int> exit_code;
  State state = State::running;
  std::optional<std::string> error;  ///< Why pvisor ended the run.
  std::string engine;                ///< "shared" or "private".
  policy::Policy network_policy;
  Interception network_interception;
  std::vector<Degradation> degradations;
  Metrics network_interception_metrics;
  std::map<std::string, Strings> secrets;   ///< Each one's name, and its hosts.
  std::optional<Files> files;               ///< None for `attach`, and in records from before 0.2.0.
  std::map<std::string, Strings> settings;  ///< By their keys in a config file, but for the rules.
  std::map<std::string, std::uint16_t>
      published;                    ///< The workload's ports, each with the host's that leads to it.
  std::vector<int> passed_sockets;  ///< By --pass-fd.
  std::map<std::string, std::string>
      asked_by;  ///< For a denied target, the program that last asked for it, and its folder.

  /// False where the counters are those of some time before the end.
  bool has_final_counts() const { return state != State::interrupted; }
};

/// For a run whose launcher or engine ended before it did.
void mark_interrupted(RunRecord& record, std::string_view cause);

std::string to_text(const RunRecord& record);
/// Throws if `text` is not a record that this release can read.
RunRecord parse_record(std::string_view text);

}  // namespace pvisor::record
