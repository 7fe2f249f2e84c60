#pragma once

#include "pvisor/launcher/config/settings.hpp"
#include "pvisor/record/run_record.hpp"

/// One run, from its start to its record. Each of these returns the finished record, and throws if the run
/// could not start.
namespace pvisor::launcher {

record::RunRecord run_workload(const Settings& settings);
/// Is the network of the one VMM that connects to `path`.
record::RunRecord run_for_socket(const Settings& settings, const Path& path, bool is_vhost_user);
record::RunRecord run_for_process(const Settings& settings, pid_t process);

}  // namespace pvisor::launcher
