#pragma once

#include <set>

#include "pvisor/os/files.hpp"

/// A workload, or a cloned repository, can leave a link where the user will later name a path.
namespace pvisor::launcher {

/// The folders that a workload started in `workspace` writes in place, this time or some other.
std::vector<Path> workload_places(const Path& workspace);
/// Every folder and link that `path` is found through, and itself.
PathSet names_on_the_way(const Path& path);
/// For a path that pvisor is about to write. Throws if it is found through a link in one of those folders.
void refuse_planted_links(const Path& path);

}  // namespace pvisor::launcher
