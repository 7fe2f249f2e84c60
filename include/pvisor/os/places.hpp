#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pvisor/os/files.hpp"

/// Where things are, according to the caller's environment.
namespace pvisor::places {

/// Nothing if the variable is unset or empty.
std::optional<std::string> variable(const char* name);
/// The whole environment, as NAME=value.
std::vector<std::string> environment();

std::string hostname();

Path current();  ///< Throws an error for the user if it has been removed.
Path home();
Path user_config();  ///< $XDG_CONFIG_HOME itself.
Path runs();         ///< A folder for each run's record.
Path cache();        ///< What a VM boots from.
/// The daemon's socket. Without $XDG_RUNTIME_DIR there is no such place.
std::optional<Path> control_socket();

/// A path below the prefix that this program is installed under.
Path installed(const Path& relative);
std::string search_path();  ///< $PATH, or the usual one.
std::optional<Path> program(const std::string& name, const std::string& search = search_path());

}  // namespace pvisor::places
