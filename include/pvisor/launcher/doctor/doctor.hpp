#pragma once

#include <string>
#include <vector>

namespace pvisor::launcher {

struct Finding {
  std::string kind;  ///< "driver", "executor" or "engine".
  std::string name;
  bool works = false;
  std::string detail;  ///< How it works, or why it doesn't.
  std::string remedy;
};

/// Tries the whole set-up of each driver and executor, as a run would.
std::vector<Finding> examine_host();

}  // namespace pvisor::launcher
