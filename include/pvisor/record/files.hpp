#pragma once

#include <map>
#include <optional>

#include "pvisor/base/text.hpp"

namespace pvisor::record {

enum class FileMode : std::uint8_t { confined, staged, open };
constexpr auto names_of(FileMode /*tag*/) { return spellings("confined", "staged", "open"); }

/// What a workload could do with files and variables.
struct Files {
  FileMode mode = FileMode::open;
  std::optional<std::string> project;
  // The longest path in any of these lists decides.
  Strings writable;
  Strings held;
  Strings cached;
  Strings scratch;
  Strings read_only;
  Strings hidden;

  Strings without_tokens;
  /// Written in place, and checked during the run and after it.
  Strings watched;
  Strings withheld_variables;
  /// What the mode does not prevent in this run: a fixed name, and a sentence.
  std::map<std::string, std::string> gaps;
  std::optional<std::string> caches;  ///< The folder of the project's.
  std::uint64_t held_changes = 0;     ///< As the run ended.
};

}  // namespace pvisor::record
