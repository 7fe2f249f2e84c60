#include "pvisor/launcher/config/presets.hpp"

#include <unistd.h>

#include <set>

#include "document.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/url/url.hpp"

namespace pvisor::launcher {
namespace {

Path preset_folder() { return places::installed("share/pvisor/presets"); }

std::set<std::string> preset_names() {
  std::set<std::string> names;
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(preset_folder(), missing))
    names.insert(entry.path().stem());
  if (names.empty())
    throw failure("there are no presets in {}", preset_folder().native()).with_remedy("install pvisor again");
  return names;
}

Preset load_preset(const std::string& name) {
  const Path file = preset_folder() / (name + ".toml");
  const Document document(file, read_file(file, Document::largest));
  const toml::table& fields = document.table(
      document.root(), "a preset",
      spellings("description", "allow", "script", "pass_env", "caches", "sign_in", "folder_variable"));
  Preset preset{name, document.required_text(fields, "description")};
  if (fields.contains("script")) preset.script = document.required_text(fields, "script");
  if (fields.contains("folder_variable"))
    preset.folder_variable = document.required_text(fields, "folder_variable");
  preset.pass_env = document.texts(fields, "pass_env");
  preset.caches = document.texts(fields, "caches");
  for (const toml::node& node : document.array(fields.get("sign_in"), "sign_in")) {
    const toml::table& keys =
        document.table(node, "sign_in", spellings("file", "account", "tokens", "state", "forgotten"));
    preset.sign_in.push_back({document.required_text(keys, "file"), document.texts(keys, "account"),
                              document.texts(keys, "tokens"), document.texts(keys, "state"),
                              document.texts(keys, "forgotten")});
  }
  for (const toml::node& rule : document.array(fields.get("allow"), "allow")) {
    preset.allow.push_back(document.rule(rule, "allow"));
    preset.allow.back().origin = "preset " + name;
  }
  return preset;
}

Strings environment_outside(const Path& workspace) {
  const std::string search = places::variable("PATH").value_or("/usr/bin:/bin");
  std::vector<std::string_view> folders = split(search, ":");
  const bool is_project = !is_within(places::home(), workspace);
  std::erase_if(folders, [&](std::string_view folder) {
    return !folder.starts_with('/') || (is_project && is_within(folder, workspace));
  });
  Strings environment = places::environment();
  set_variable(environment, "PATH", join(folders, ":"));
  return environment;
}

}  // namespace

std::vector<Preset> all_presets() {
  std::vector<Preset> presets;
  for (const std::string& name : preset_names()) presets.push_back(load_preset(name));
  return presets;
}

Preset find_preset(const std::string& name) {
  const auto names = preset_names();
  if (names.contains(name)) return load_preset(name);
  throw failure("there is no preset '{}'", name)
      .with_remedy("did you mean '{}'? See `pvisor policy presets`",
                   nearest(name, std::vector<std::string_view>(names.begin(), names.end())));
}

std::vector<policy::Rule> rules_of(const Preset& preset, const Path& workspace) {
  if (preset.script.empty()) return preset.allow;
  const Output output =
      output_of({"/bin/sh", "-c", "cd / && " + preset.script}, environment_outside(workspace));
  std::vector<policy::Rule> rules = preset.allow;
  std::set<std::string> seen;
  for (const std::string_view word : split(output.text, " \t\r\n\"',;")) {
    const auto url = Url::parse(word);
    if (!url || !url->host) continue;
    // The user chose this mirror, and it may well be on their own network.
    policy::Rule rule{policy::Pattern::of(*url->host), {url->port}, {}, true, "preset " + preset.name};
    if (seen.insert(rule.to_string()).second) rules.push_back(std::move(rule));
  }
  if (rules.empty())
    throw failure("the preset {} found no hosts", preset.name)
        .with_remedy("check that {} is installed and configured, or use --allow", preset.name);
  return rules;
}

}  // namespace pvisor::launcher
