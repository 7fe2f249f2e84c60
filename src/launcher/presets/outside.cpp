#include "pvisor/launcher/presets/outside.hpp"

#include "pvisor/os/places.hpp"

namespace pvisor::launcher {

namespace {

bool leads_into(std::string_view entry, const std::vector<Path>& places) {
  std::error_code unknown;
  const Path real = std::filesystem::weakly_canonical(entry, unknown);
  return !entry.starts_with('/') || std::ranges::any_of(places, [&](const Path& place) {
    return is_within(real, place) || is_within(Path(entry).lexically_normal(), place);
  });
}

std::string folders_outside(std::string_view list, const std::vector<Path>& places) {
  std::vector<std::string_view> entries = split(list, ":");
  std::erase_if(entries, [&](std::string_view entry) { return leads_into(entry, places); });
  return join(entries, ":");
}

}  // namespace

std::string path_outside(const std::vector<Path>& places) {
  return folders_outside(places::search_path(), places);
}

Strings environment_outside(Strings environment, const std::vector<Path>& places) {
  for (const char* name : {"PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH", "NODE_PATH", "PERL5LIB",
                           "RUBYLIB", "GEM_PATH", "CLASSPATH", "BASH_ENV", "ENV"}) {
    if (const auto value = places::variable(name))
      set_variable(environment, name, folders_outside(*value, places));
  }
  // These name files in other ways, as in NODE_OPTIONS=--require=FILE.
  std::erase_if(environment, [&](const std::string& entry) {
    return contains(spellings("NODE_OPTIONS", "RUBYOPT", "PERL5OPT", "PYTHONHOME", "PYTHONUSERBASE",
                              "VIRTUAL_ENV", "GIT_DIR"),
                    variable_name(entry)) &&
           std::ranges::any_of(
               places, [&](const Path& place) { return entry.find(place.native()) != std::string::npos; });
  });
  // Each leads to a tool's settings, and so to hosts that a preset would allow.
  std::erase_if(environment, [&](const std::string& entry) {
    return contains(spellings("cargo_home", "gradle_user_home", "pip_config_file", "netrc", "goenv",
                              "xdg_config_home", "npm_config_userconfig", "npm_config_globalconfig",
                              "npm_config_prefix", "prefix", "destdir"),
                    lowercase(variable_name(entry))) &&
           leads_into(variable_value(entry), places);
  });
  return environment;
}

Output run_outside(const Strings& command, const std::vector<Path>& places) {
  Strings whole{"/bin/sh", "-c", R"(cd / && exec "$@" 2>/dev/null)", "sh"};
  whole.insert(whole.end(), command.begin(), command.end());
  return output_of(whole, environment_outside(places::environment(), places));
}

}  // namespace pvisor::launcher
