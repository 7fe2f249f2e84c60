#include "pvisor/launcher/config/links.hpp"

#include "pvisor/base/error.hpp"
#include "pvisor/launcher/config/file_lists.hpp"
#include "pvisor/launcher/config/layers.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/tree/tree.hpp"

namespace pvisor::launcher {
namespace {

namespace fs = std::filesystem;

void add_names(const Path& path, PathSet& names) {
  Path so_far = "/";
  std::error_code unknown;
  for (const Path& part : path.relative_path()) {
    const Path name = (so_far / part).lexically_normal();
    if (!name.has_filename()) {
      so_far = name.parent_path();
      continue;
    }
    const tree::Stamp stamp = tree::stamp_of(name);
    if (!stamp) return;
    const bool is_new = names.insert(name).second;
    if (S_ISLNK(stamp.mode) && is_new) add_names(so_far / fs::read_symlink(name, unknown), names);
    so_far = S_ISLNK(stamp.mode) ? fs::canonical(name, unknown) : name;
    if (so_far.empty()) return;
  }
}

}  // namespace

std::vector<Path> workload_places(const Path& workspace) {
  std::vector<Path> folders = workspace_folders(workspace);
  const Path home = std::filesystem::weakly_canonical(places::home());
  for (const Path& folder : file_lists().expand(file_lists().temporary))
    folders.push_back(std::filesystem::weakly_canonical(folder));
  std::erase_if(folders, [&](const Path& folder) { return is_within(home, folder); });
  return folders;
}

PathSet names_on_the_way(const Path& path) {
  PathSet names;
  add_names(path, names);
  return names;
}

void refuse_planted_links(const Path& path) {
  const std::vector<Path> folders = workload_places(places::current());
  for (const Path& name : names_on_the_way(fs::absolute(path))) {
    const auto holds_it = [&](const Path& folder) { return is_within(name, folder); };
    if (S_ISLNK(tree::stamp_of(name).mode) && std::ranges::any_of(folders, holds_it))
      throw failure("{} is not written, since a workload could have made the link {}", path.native(),
                    name.native())
          .with_remedy("remove the link, or name the place that it leads to");
  }
}

}  // namespace pvisor::launcher
