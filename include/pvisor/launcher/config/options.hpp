#pragma once

#include <span>

#include "pvisor/launcher/config/settings.hpp"

namespace pvisor::launcher {

/// One value, as the user gave it.
struct Given {
  std::string_view text;
  std::string origin;  ///< The flag, or the file and line.
  Path folder;         ///< What a relative path is relative to.
};

/// The one description of a setting, behind its flag, its TOML key, the help, the manual and the completions.
struct Option {
  /// Which commands take it. Each takes those of the scopes before its own too.
  enum class Scope { policy, attach, run };
  /// How its value is written in TOML.
  enum class Shape { text, list, number, toggle };

  std::string_view flag;  ///< Empty if it has only a key.
  std::string_view alias;
  std::string_view value_name;  ///< Empty if the flag takes no value.
  std::string_view key;         ///< "table.key". Empty for a shorthand.
  Shape shape;
  Scope scope;
  std::string_view help;
  void (*apply)(Settings&, const Given&);
  /// For a shorthand such as --vm, the key that it sets and the value.
  std::string_view short_for = {};
  std::string_view implied = {};

  /// Applies it, and notes it among the settings that last.
  void give(Settings& settings, const Given& given) const;
};

std::span<const Option> options();

/// Adds a config file to `settings`. An error names the file and line.
void load_config(const Path& file, std::string_view content, Settings& settings);

/// "30s", "5m", "1.5h", "7d", "200ms". A bare number is seconds.
Duration parse_duration(std::string_view text);

}  // namespace pvisor::launcher
