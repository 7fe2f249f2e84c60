#pragma once

#include "pvisor/record/run_record.hpp"

namespace pvisor::launcher {

/// Adds the rule of `pvisor allow` or `pvisor deny` to a policy, and returns the event that records it.
/// Throws, and changes nothing, if the rule could have no effect.
record::Event add_live_rule(policy::Policy& policy, bool allow, std::string_view target, bool is_answer,
                            record::Driver driver);

}  // namespace pvisor::launcher
