#pragma once

#include "pvisor/control/protocol.hpp"
#include "pvisor/launcher/config/settings.hpp"
#include "pvisor/record/run_record.hpp"

namespace pvisor::launcher {

/// Gathers all that the engine must be told, from the settings and the caller's surroundings.
control::RunSpec make_run_spec(const Settings& settings, const Path& workspace);

/// Throws if `driver` can never see what the rule is about.
void check_rule(const policy::Rule& rule, bool allows, record::Driver driver);
/// Throws if the settings ask for something that `driver` can't do.
void check_driver(const Settings& settings, const policy::Policy& policy, record::Driver driver);

}  // namespace pvisor::launcher
