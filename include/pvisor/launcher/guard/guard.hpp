#pragma once

#include <functional>
#include <map>
#include <set>

#include "pvisor/control/file_plan.hpp"
#include "pvisor/launcher/git/finder.hpp"
#include "pvisor/tree/tree.hpp"

namespace pvisor::launcher {

struct SavedFile {
  tree::Stamp stamp;
  std::optional<std::string> content;  ///< None if it is large, and was copied to the run's folder instead.
  std::uint64_t copy = 0;              ///< That copy's number.
};

/// What a guard knows, in a form that outlives a launcher that is killed.
struct Baseline {
  std::int64_t started_ns = 0;
  std::vector<Path> project_folders;
  /// Files and folders in which every file runs later.
  std::set<std::string> watched;
  /// What --writable names, which is not checked.
  std::set<std::string> exempt;
  /// Git folders, each with its inode, by which it is known again after a rename.
  std::map<std::string, std::uint64_t> repositories;
  /// Files that lead git to its folder.
  std::set<std::string> git_links;
  /// The user's own versions.
  std::map<std::string, SavedFile> files;
  /// Until the project has been walked once, a repository that we come upon may be the user's.
  bool has_walked = false;
  /// A .git whose removal would make a repository above it the next run's project.
  std::string boundary;
};

/// Keeps what runs later from taking effect where no mount can, because the file is new or must be
/// replaceable. It compares such files with the user's own versions, moves any other to the held changes, and
/// puts the user's back. Of a git config file, it takes out only the unsafe keys.
class Guard {
 public:
  /// The held files go to `folder`/moved, at their whole paths.
  Guard(Baseline& baseline, const control::FilePlan& plan, Path folder)
      : baseline_(baseline), plan_(plan), folder_(std::move(folder)) {}

  // These take the files as they are now for the user's.
  void watch(const std::string& path);
  void trust(const git::RepositoryFinder::Found& found);

  /// For what is found once the workload has started.
  void add(const git::RepositoryFinder::Found& found);
  git::RepositoryFinder make_finder() const;

  /// While the workload runs.
  void check_known();
  /// After it has ended. This walks the whole project.
  void check_last();

  /// Whether the baseline has grown since the last call.
  bool take_news() { return std::exchange(has_news_, false); }
  /// Is called with a file whose user's version has been put back, and where the workload's is now.
  std::function<void(const std::string& path, const std::string& moved_to)> on_restored;
  /// The files that could not be made safe.
  std::set<std::string> failures;

 private:
  using Visit = std::function<void(const Fd& folder, const std::string& path, const tree::Stamp& stamp)>;

  void add(const git::RepositoryFinder::Found& found, std::int64_t trusted_before_ns);
  void follow_rename(const std::string& path, std::uint64_t inode);
  void save(const std::string& path, std::int64_t trusted_before_ns);
  void for_each_file(const std::string& path, const Visit& visit);
  void for_each_file_in(const Fd& folder, const std::string& path, const Visit& visit, unsigned depth);

  void check_file(const Fd& folder, const std::string& path, const tree::Stamp& stamp);
  bool is_as_saved(const Fd& folder, const std::string& path, const SavedFile& saved) const;
  void check_config(const Fd& folder, const std::string& path, const tree::Stamp& stamp);
  void follow_pointers(const std::string& path, const std::string& content, std::int64_t trusted_before_ns);
  void hold(const Fd& folder, const std::string& path);
  void put_back(const Fd& folder, const std::string& path, SavedFile& saved);
  void hold_removals();
  void compose_held_configs();

  bool is_in_place(const std::string& path) const {
    return plan_.access_at(path) == control::FileAccess::in_place;
  }
  bool is_checked(const Path& path) const;
  std::string copy_of(const SavedFile& saved) const {
    return folder_.native() + "/saved/" + std::to_string(saved.copy);
  }
  std::string approved(const std::string& path) const { return folder_.native() + "/approved" + path; }
  std::string moved(const std::string& path) const { return folder_.native() + "/moved" + path; }

  Baseline& baseline_;
  const control::FilePlan& plan_;
  Path folder_;
  bool is_last_ = false;
  bool has_news_ = false;
  std::int64_t room_ = 1 << 20;                // For the user's versions in memory.
  std::map<std::string, tree::Stamp> passed_;  // Found harmless.
};

/// Tells the guard of the run in `folder` that the user is about to put `source` at `path`.
void approve(const Path& folder, const std::string& source, const std::string& path);

/// Whether the path is at or below `place`, and is no listed exception.
bool lies_in_run_later(const std::string& path, const std::string& place);

}  // namespace pvisor::launcher
