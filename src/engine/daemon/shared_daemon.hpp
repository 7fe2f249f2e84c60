#pragma once

namespace pvisor::engine {

/// Accepts this user's launchers, and forks an engine for each. Runs share nothing but the log, so no failed
/// allocation, crash or large setting of one can end or delay another. Returns once it has been told to stop,
/// and every engine has.
int run_shared_daemon();

}  // namespace pvisor::engine
