#include "pvisor/launcher/guard/marking.hpp"

#include "pvisor/launcher/config/file_lists.hpp"
#include "pvisor/launcher/git/safety.hpp"
#include "pvisor/launcher/guard/guard.hpp"

namespace pvisor::launcher {
namespace {

using held::Change;

class GitMarker {
 public:
  explicit GitMarker(const held::Changes& changes) : changes_(changes) {}

  bool runs_later(const Change& change) const {
    if (change.kind == Change::Kind::removed) return false;
    const std::string name = tree::name_in(change.path);
    const std::string parent = tree::parent_of(change.path);
    if (contains(spellings("HEAD", "objects", "refs"), name) && wakes_old_files(change, parent)) return true;
    if (change.is_folder()) return false;
    const auto content = [&] { return read_small_file(changes_.source_of(change), git::largest_config); };
    const auto is_checked = [&](const Path& target) {
      return is_within(target, changes_.project) || is_git(change, target);
    };
    const auto is_plain = [&] {
      return S_ISREG(change.mode) &&
             tree::stamp_of(changes_.source_of(change)).size <= std::int64_t{git::largest_config};
    };
    if (git::is_config_name(name) && is_git(change, parent))
      return !is_plain() ||
             !git::unsafe_entries(change.path, content(), git::read_config(change.path), is_checked).empty();
    if (S_ISLNK(change.mode) && change.path.find("/.git/") != std::string::npos) return true;
    return (name == ".git" || is_listed(change)) &&
           !(is_plain() && git::is_harmless_file(change.path, content, is_checked));
  }

 private:
  bool is_listed(const Change& change) const {
    for (const std::string& name : file_lists().in_git_folder) {
      for (std::size_t at = 0; (at = change.path.find(name, at + 1)) != std::string::npos;) {
        if (change.path[at - 1] == '/' && is_within(std::string_view(change.path).substr(at), name) &&
            is_git(change, change.path.substr(0, at - 1)))
          return true;
      }
    }
    return false;
  }

  /// Once the changes in the tree of `beside` have been applied.
  bool is_git(const Change& beside, const std::string& folder) const {
    const bool is_in_tree = is_within(folder, changes_.trees.at(beside.tree).root);
    return git::is_git_folder(folder, [&](const char* name) {
      const Change entry{.path = tree::child_of(folder, name), .tree = beside.tree};
      return tree::stamp_of(entry.path) || (is_in_tree && tree::stamp_of(changes_.source_of(entry)));
    });
  }

  /// Whether it would make a repository of a folder whose config or hooks nobody has checked.
  bool wakes_old_files(const Change& change, const std::string& folder) const {
    const auto has = [&](const char* name) { return bool(tree::stamp_of(tree::child_of(folder, name))); };
    return (has("config") || has("hooks")) && !git::is_git_folder(folder, has) && is_git(change, folder);
  }

  const held::Changes& changes_;
};

}  // namespace

bool is_folder_that_runs_later(const Path& folder) {
  const std::string name = folder.filename();
  return name.ends_with("hooks") || contains(file_lists().in_project, name) ||
         contains(file_lists().in_project, folder.parent_path().filename().native());
}

void mark_run_later(held::Changes& changes, const std::vector<Path>& places) {
  const GitMarker git(changes);
  for (std::size_t i = 0; i < changes.list.size(); ++i) {
    Change& change = changes.list[i];
    const bool is_listed = std::ranges::any_of(places, [&](const Path& place) {
      return is_within(change.path, place) && lies_in_run_later(change.path, place);
    });
    change.runs_later |= is_listed || git.runs_later(change);
    if (!change.runs_later || change.is_folder()) continue;
    // What it replaces must stay for as long as it waits.
    if (i > 0 && changes.list[i - 1].path == change.path) changes.list[i - 1].runs_later = true;
    for (std::size_t below = i + 1;
         below < changes.list.size() && changes.list[below].kind == Change::Kind::removed &&
         is_within(changes.list[below].path, change.path);
         ++below)
      changes.list[below].runs_later = true;
  }
}

}  // namespace pvisor::launcher
