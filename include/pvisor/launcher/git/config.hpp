#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pvisor/os/files.hpp"

/// We never run git in a workload's repository, since that would run what the repository says.
namespace pvisor::launcher::git {

struct ConfigEntry {
  /// As in "remote.origin.url". Empty for the rest of a file that git would refuse.
  std::string key;
  std::string value;
  /// Where its text lies in the file.
  std::size_t begin = 0;
  std::size_t end = 0;
  /// That text below its section's header, to add to another file.
  std::string text;

  bool operator==(const ConfigEntry& other) const { return key == other.key && value == other.value; }
};

/// Reads it as git does, so that no key can hide from us and not from git.
std::vector<ConfigEntry> parse_config(std::string_view text);
/// Nothing unless it is a plain file of a sensible size.
std::vector<ConfigEntry> read_config(const Path& file);
constexpr std::size_t largest_config = std::size_t{4} << 20;

/// Where a file that holds one path leads, such as `.git` or `commondir`. `file` is where it is found.
Path target_of(const Path& file, std::string_view content);

}  // namespace pvisor::launcher::git
