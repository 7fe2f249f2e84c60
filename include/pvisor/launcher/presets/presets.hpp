#pragma once

#include "pvisor/control/secret.hpp"
#include "pvisor/launcher/config/settings.hpp"
#include "pvisor/os/files.hpp"
#include "pvisor/policy/rule.hpp"

namespace pvisor::launcher {

/// A JSON file in which a tool keeps its sign-in. Keys are JSON pointers, with * for any text.
struct SignInFile {
  std::string file;
  Strings account;    ///< Once one of these has changed, no token is written back.
  Strings tokens;     ///< Written back.
  Strings state;      ///< Likewise, whichever account is signed in.
  Strings forgotten;  ///< Neither written back nor held. A change to any other key is held.
};

/// A named set of allow rules, and what its tool needs of files and variables, from a data file.
struct Preset {
  std::string name;
  std::string description;
  std::vector<policy::Rule> allow;
  /// A shell script that asks a tool where it downloads from, and prints those URLs.
  std::string script;
  /// If there are any, a URL that the script prints is allowed only for these requests: methods, and a path
  /// that follows the URL's own or, with a leading slash, its host.
  Strings requests;
  /// Telemetry and the like, which is denied without a word unless a rule allows it.
  std::vector<policy::Rule> deny_quietly;
  Strings command;    ///< For a run that names none.
  Strings variables;  ///< NAME=value, which the user's own settings beat. A value may start with ~/.
  std::vector<std::uint16_t> ports;  ///< Published, if the host has them free.
  bool hides_env_files = false;      ///< The project's.
  Strings pass_env;
  Strings caches;
  std::vector<SignInFile> sign_in;
  /// Points the tool at another folder for its sign-in files, for where writes can't be held.
  std::string folder_variable;
};

std::vector<Preset> all_presets();
Preset find_preset(const std::string& name);
/// Adds what the presets that it names bring, besides their rules and files.
void add_preset_settings(Settings& settings);

struct PresetRules {
  std::vector<policy::Rule> allow;
  std::vector<control::Secret> secrets;
};
/// Runs the script, if there is one, where nothing in `workspace` has a say.
PresetRules rules_of(const Preset& preset, const Path& workspace);

}  // namespace pvisor::launcher
