#pragma once

#include <vector>

#include "pvisor/os/files.hpp"

/// Where held changes and caches are kept: below the records, which no workload can reach.
namespace pvisor::launcher::held {

struct RunFolder {
  std::string run_id;
  std::string project_key;
  Path path;
};

/// The project's last name, and a hash of its path.
std::string key_of(const Path& project);
RunFolder folder_for(const std::string& run_id, const Path& project);
/// Of live runs and of those that hold changes, newest first.
std::vector<RunFolder> run_folders();

/// It stops being a run's folder at once, so that a removal that is cut short leaves no part of a change.
void remove_run_folder(const Path& folder);

Path caches_for(const Path& project);
std::vector<Path> all_caches();

/// Nothing while a run or another command has it. It is free again however they end.
Fd try_lock(const Path& folder);

}  // namespace pvisor::launcher::held
