#pragma once

#include <map>
#include <optional>

#include "pvisor/launcher/config/settings.hpp"

/// A config file can grant anything, and a workload or a cloned repository can write one. So none is read
/// unasked until the user has seen it.
namespace pvisor::launcher {

/// The real path of each trusted file, with its content as it was then. They lie among the records, out of
/// any workload's reach.
using TrustedFiles = std::map<std::string, std::string>;
TrustedFiles read_trusted_files();
void write_trusted_files(const TrustedFiles& files);

/// The nearest pvisor.toml, from `workspace` up to its repository's root.
std::optional<Path> find_project_config(const Path& workspace);
std::string read_config(const Path& file);
/// The lines that only one of them has, each after a - or a +.
Strings changed_lines(std::string_view before, std::string_view after);

/// Adds the user's own defaults, if there are any.
void load_user_config(Settings& settings);
/// Adds the project's nearest trusted file, and mentions any nearer one. Throws if it has changed since.
void load_project_config(const Path& workspace, Settings& settings, bool is_quiet);
/// Adds a file that the user named. Throws if it changed while a run could write it, unless it is trusted.
void load_named_config(const Path& file, const std::string& content, Settings& settings);

}  // namespace pvisor::launcher
