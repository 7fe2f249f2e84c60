#pragma once

#include "pvisor/os/files.hpp"
#include "pvisor/policy/rule.hpp"

namespace pvisor::launcher {

/// A named set of allow rules, from a data file.
struct Preset {
  std::string name;
  std::string description;
  std::vector<policy::Rule> allow;
  /// A shell script that asks a tool where it downloads from, and prints those URLs.
  std::string script;
};

std::vector<Preset> all_presets();
Preset find_preset(const std::string& name);
/// Runs the script, if there is one, where nothing in `workspace` has a say.
std::vector<policy::Rule> rules_of(const Preset& preset, const Path& workspace);

}  // namespace pvisor::launcher
