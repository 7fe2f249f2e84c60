#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace pvisor {

/// Makes orphans below this process its children, so that they stay among its descendants.
void adopt_orphans();
std::vector<pid_t> descendants();
/// Kills and reaps them all, but for `spared`.
void kill_descendants(pid_t spared = 0);

/// One field of /proc/PID/status, such as "Umask". Empty if there is none.
std::string status_field(const std::string& status, std::string_view name);

}  // namespace pvisor
