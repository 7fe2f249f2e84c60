#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "pvisor/launcher/config/links.hpp"
#include "pvisor/tree/tree.hpp"

namespace pvisor::launcher {

/// Follows the links in many paths that share their folders.
class PathResolver {
 public:
  struct Resolved {
    std::string path;  ///< Free of links. What doesn't exist of it is kept as it was written.
    tree::Stamp stamp;
    std::string first_missing;  ///< Of its folders and itself. Empty if it exists.
    bool is_absent = false;     ///< That one is no dangling link, and its folder can be searched.
  };
  const Resolved& resolve(const std::string& path);

 private:
  std::unordered_map<std::string, Resolved> known_;
};

/// What exists of a pattern with *, ?, [...] and, for any depth, **. A name that exists is no pattern.
std::vector<Path> expand_glob(const Path& pattern);
inline bool is_glob(const Path& path) { return path.native().find_first_of("*?[") != std::string::npos; }

/// Every mount point, with whether its filesystem answers without a network or a helper program.
PathMap<bool> list_mounts();

}  // namespace pvisor::launcher
