#include "pvisor/launcher/git/finder.hpp"

#include "pvisor/launcher/git/safety.hpp"
#include "pvisor/tree/tree.hpp"

namespace pvisor::launcher::git {

std::vector<RepositoryFinder::Found> RepositoryFinder::walk_until(Instant deadline) {
  std::vector<Found> found;
  for (; !queue_.empty() && Clock::now() < deadline; queue_.pop_front()) visit(queue_.front(), found);
  return found;
}

void RepositoryFinder::visit(const std::string& path, std::vector<Found>& found) {
  const Fd folder = tree::open_folder(path);
  const std::vector<tree::Entry> entries = tree::list(folder);
  const bool is_repository = is_git_folder(path, [&](const char* name) {
    return std::ranges::binary_search(entries, std::string_view(name), {},
                                      [](const tree::Entry& entry) { return std::string_view(entry.name); });
  });
  const tree::OwnerAccess access(folder.get(), "", 0500);
  if (is_repository) found.push_back({path});
  const bool is_in_git = path.ends_with("/.git") || path.find("/.git/") != std::string::npos;
  for (const tree::Entry& entry : entries) {
    if (is_in_git && is_repository && entry.name != "modules" && entry.name != "worktrees") continue;
    if (entry.type != DT_DIR) {
      if (entry.name == ".git" || (is_in_git && entry.type == DT_LNK))
        found.push_back({tree::child_of(path, entry.name), false});
      continue;
    }
    // Most filesystems give a folder a link for each folder in it.
    struct stat status {};
    const bool is_old_leaf = !is_in_git && entry.name != ".git" &&
                             fstatat(folder.get(), entry.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                             status.st_nlink == 2 && tree::stamp_of(status).changed_ns < since_ns_;
    if (!is_old_leaf || tree::stamp_of(folder.get(), entry.name + "/.git"))
      queue_.push_back(tree::child_of(path, entry.name));
  }
}

}  // namespace pvisor::launcher::git
