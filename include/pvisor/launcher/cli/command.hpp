#pragma once

#include <optional>

#include "pvisor/launcher/config/options.hpp"
#include "pvisor/record/store.hpp"

namespace pvisor::launcher {

struct Flag {
  std::string_view name;
  std::string_view value_name;  ///< Empty if it takes no value.
  std::string_view help;
  std::string_view alias = {};
  const Option* setting = nullptr;
  bool repeats = false;  ///< Its values add up. For a setting, the shape says so.
};

/// A command line, parsed.
struct Arguments {
  std::vector<std::pair<Flag, std::string>> flags;
  Strings operands;
  std::size_t before_dashes = 0;  ///< How many of them came before `--`.

  Strings values(std::string_view flag) const;
  std::optional<std::string> last(std::string_view flag) const;
  bool has(std::string_view flag) const { return last(flag).has_value(); }
  enum class Defaults { read, ignored };
  /// The user's defaults, then the project's file or those of --config, and then the flags.
  Settings settings(Defaults defaults = Defaults::read) const;
  /// The run that the first operand names, or the last run.
  record::RunFolder run() const;
  /// Likewise, or the newest live one.
  record::RunFolder live_run(bool is_named) const;
  /// Whether the first operand does.
  bool names_a_live_run() const;
};

/// The one description of a command, behind its parser, its help, the manual and the completions.
struct Command {
  std::string_view name;
  std::string_view operands;
  std::string_view summary;
  std::string_view example;
  std::vector<Flag> own_flags;
  /// Which settings it takes, besides.
  std::optional<Option::Scope> scope;
  std::size_t least_operands = 0;
  std::size_t most_operands = 0;
  int (*run)(const Arguments&) = nullptr;

  std::vector<Flag> flags() const;
  bool runs_workload() const { return operands.ends_with("CMD [ARG...]"); }
  /// Throws on a flag that it doesn't have.
  Arguments parse(const Strings& words) const;
};

constexpr Flag json_flag{"json", "", "Print JSON"};

}  // namespace pvisor::launcher
