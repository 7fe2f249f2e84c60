#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>

// Paths are compared part by part, on their text. std::filesystem's own way is several times as slow.
namespace pvisor {

using Path = std::filesystem::path;

/// The text of a path, however it is held.
struct PathText : std::string_view {
  PathText(std::string_view text) : std::string_view(text) {}
  PathText(const char* text) : std::string_view(text) {}
  PathText(const std::string& text) : std::string_view(text) {}
  PathText(const Path& path) : std::string_view(path.native()) {}
};

/// Whether `path` is `folder` or lies below it. Neither may have . or .. in it, nor `folder` end in a slash.
bool is_within(PathText path, PathText folder);

/// The order in which the paths below a folder follow it directly.
struct ByParts {
  using is_transparent = void;
  bool operator()(PathText one, PathText other) const;
};
using PathSet = std::set<Path, ByParts>;
template <typename Value>
using PathMap = std::map<Path, Value, ByParts>;

}  // namespace pvisor
