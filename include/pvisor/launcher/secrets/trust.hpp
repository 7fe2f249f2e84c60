#pragma once

#include <map>

#include "pvisor/control/secret.hpp"
#include "pvisor/os/files.hpp"

namespace pvisor::launcher {

/// The authorities that the caller's programs would trust, by any of the usual variables, as PEM.
std::string read_authorities();

/// What makes a workload's programs trust the run's authority, and use its placeholders, with no set-up.
struct ClientSetup {
  Path folder;  ///< Of the files that the variables name. The workload must be able to read it.
  Strings variables;
  /// The system's own bundle, for a program that is started with no environment.
  std::map<Path, std::string> system_files;
};

/// Writes the files into `folder`.
ClientSetup set_up_clients(const Path& folder, const control::Trust& trust, const std::string& authorities,
                           const std::vector<control::Secret>& secrets);

}  // namespace pvisor::launcher
