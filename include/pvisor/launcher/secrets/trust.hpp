#pragma once

#include <map>

#include "pvisor/control/secret.hpp"
#include "pvisor/os/files.hpp"

namespace pvisor::launcher {

/// The authorities that the caller's programs would trust, by any of the usual variables, as PEM.
std::string read_authorities();

/// What makes a workload's programs trust the run's authority, and use its placeholders, with no set-up.
struct ClientSetup {
  Path folder;            ///< Of the files that the variables name. The workload must be able to read it.
  std::string authority;  ///< The run's certificate, as PEM.
  Strings variables;
  /// The system's own bundle, for a program that is started with no environment.
  PathMap<std::string> system_files;
};

/// Writes the files into `folder`. Adds to the caller's variables, and to those `given` for the workload.
ClientSetup set_up_clients(const Path& folder, const control::Trust& trust, const std::string& authorities,
                           const std::vector<control::Secret>& secrets, const Strings& given);

/// Adds the run's authority to the system's bundle in a container that has not started its command.
void add_to_container_bundle(pid_t container, const std::string& authority);

}  // namespace pvisor::launcher
