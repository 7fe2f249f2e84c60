#pragma once

#include <deque>
#include <string>
#include <vector>

#include "pvisor/base/clock.hpp"
#include "pvisor/os/files.hpp"

namespace pvisor::launcher::git {

/// Walks folders breadth first, a little at a time, for every place where git would find a repository.
class RepositoryFinder {
 public:
  struct Found {
    std::string path;
    bool is_folder = true;  ///< Otherwise it is a file or a link that sends git elsewhere.
  };

  /// A folder with no folders in it that hasn't changed since `since_ns` need not be read.
  RepositoryFinder(const std::vector<Path>& roots, std::int64_t since_ns)
      : queue_(roots.begin(), roots.end()), since_ns_(since_ns) {}

  std::vector<Found> walk_until(Instant deadline);
  bool is_done() const { return queue_.empty(); }

 private:
  void visit(const std::string& path, std::vector<Found>& found);

  std::deque<std::string> queue_;
  std::int64_t since_ns_;
};

}  // namespace pvisor::launcher::git
