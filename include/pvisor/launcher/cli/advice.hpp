#pragma once

#include "pvisor/record/run_record.hpp"

namespace pvisor::launcher {

/// A rule that would lift a denial.
struct Remedy {
  std::string_view flag;  ///< "allow", "allow-private" or "allow-unix".
  std::string target;

  std::string to_flag() const;
};

/// Nothing where no flag would help, or none should be proposed. It looks nothing up.
std::optional<Remedy> remedy_for(const record::TargetStats& target);
std::string reasons_of(const record::TargetStats& target);
/// The denied targets, most often denied first.
std::vector<const record::TargetStats*> denied_targets(const record::Metrics& metrics);

/// Says on standard error what was denied, and how to allow it. Nothing after a clean run.
void summarize_denials(const record::RunRecord& record);

}  // namespace pvisor::launcher
