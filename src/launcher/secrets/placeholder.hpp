#pragma once

#include <string>

namespace pvisor::launcher {

/// As long as the value, with its public prefix, so that a client which checks a token's shape takes it. The
/// rest comes from the name and a random key of the user's, so it tells nothing and is the same in each run.
std::string placeholder_for(const std::string& name, const std::string& value);

}  // namespace pvisor::launcher
