#pragma once

#include "pvisor/record/files.hpp"

namespace pvisor::launcher {

/// With ~ for home.
std::string abbreviate(const std::string& path);
/// "a, b, c and 2 more"
std::string first_few(const Strings& names);
/// Those of the hidden paths that are the user's and not pvisor's own.
Strings hidden_from_user(const record::Files& files);

/// After a run that failed: says what the workload lacked that it may have needed, and the flag for it.
void explain_confinement(const record::Files& files);

}  // namespace pvisor::launcher
