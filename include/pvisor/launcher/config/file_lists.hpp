#pragma once

#include <map>

#include "pvisor/base/text.hpp"
#include "pvisor/os/files.hpp"

namespace pvisor::launcher {

/// The data files in share/pvisor/files, which say what each list is for.
struct FileLists {
  // places.toml
  Strings temporary;
  Strings outputs;
  Strings scratch;
  Strings environments;
  std::map<std::string, std::string> moved_by;
  // secrets.toml
  Strings secret_variables;
  Strings harmless_variables;
  Strings secrets;
  Strings mixed;
  Strings secret_keys;
  Strings copy_variables;
  // caches.toml
  Strings caches;
  Strings not_caches;
  std::map<std::string, Strings> redirected;
  // run-later.toml
  Strings in_project;
  Strings in_project_except;
  Strings in_git_folder;
  Strings safe_git_keys;
  Strings startup;

  /// The places that listed paths stand for, under the caller's environment. For each, the one in use is
  /// last.
  std::vector<Path> expand(const Strings& listed) const;
};

/// Read once.
const FileLists& file_lists();

/// Whether `text` fits one of the shell patterns, in any letter case.
bool matches_any(const Strings& patterns, const std::string& text);

}  // namespace pvisor::launcher
