#pragma once

#include <optional>

#include "pvisor/base/text.hpp"
#include "pvisor/tree/tree.hpp"

namespace pvisor::launcher::held {

/// A folder of new versions, in the form of an overlay's upper layer: a character device 0:0 is a removal.
struct Tree {
  std::string root;    ///< The real folder that it stands for.
  std::string folder;  ///< Relative to the run's.
  /// We put its files there, after the workload had written them somewhere else. Its folders mean nothing.
  bool is_ours = false;
};

/// A path whose type changes has two: its removal, and then its addition.
struct Change {
  enum class Kind : std::uint8_t { removed, added, modified };

  std::string path;
  Kind kind = Kind::added;
  std::uint32_t mode = 0;  ///< With the type. Of the old file, for a removal.
  std::uint32_t tree = 0;
  tree::Stamp before;  ///< The real file as the run ended.
  bool changed_during_run = false;
  bool was_hidden = false;
  bool runs_later = false;

  bool is_folder() const { return S_ISDIR(mode); }
};
constexpr auto names_of(Change::Kind /*tag*/) { return spellings("removed", "added", "modified"); }

/// All that one run holds.
struct Changes {
  Path folder;  ///< The run's, in the store.
  std::string project;
  std::vector<Tree> trees;
  /// Each folder comes before what is in it.
  std::vector<Change> list;

  /// Where the new version is.
  std::string source_of(const Change& change) const;
  /// From the project if it is in it, with ~ in home, and otherwise whole.
  std::string display(const Change& change) const;

  /// Nothing if the list has not been saved there.
  static std::optional<Changes> load(const Path& folder);
  void save() const;
};

/// Compares trees with the real files, as a run ends. Of two versions of one path, the later tree's counts.
/// What changed after `started_ns` was changed outside.
void find_changes(Changes& changes, std::int64_t started_ns);

/// The changes at or below `paths`, with those that make the folders above them. All, if there are no paths.
/// Throws for a path that has none.
std::vector<const Change*> select(const Changes& changes, const std::vector<Path>& paths);
/// Without the folders that are there only because of what is in them.
std::vector<const Change*> worth_naming(const std::vector<const Change*>& chosen);

/// Whether overlayfs has marked the entry: "opaque" on a folder that replaces the one below, or "origin" on
/// what it copied from there.
bool has_overlay_mark(const Fd& folder, const std::string& name, const char* mark);

/// Keeps the last folder open, for paths that come in order.
class FolderCache {
 public:
  /// -1 if `path` has no such parent without following a link.
  int parent_of(const std::string& path);

 private:
  std::string path_;
  Fd folder_;
};

}  // namespace pvisor::launcher::held
