#include "pvisor/launcher/presets/presets.hpp"

#include <unistd.h>

#include <set>

#include "pvisor/launcher/config/document.hpp"
#include "pvisor/launcher/presets/outside.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/os/process.hpp"
#include "pvisor/url/url.hpp"

namespace pvisor::launcher {
namespace {

Path preset_folder() { return places::installed("share/pvisor/presets"); }

/// One of the user's own takes the place of ours.
std::map<std::string, Path> preset_files() {
  std::map<std::string, Path> files;
  for (const Path& folder : {preset_folder(), places::user_config() / "pvisor/presets"}) {
    std::error_code missing;
    for (const auto& entry : std::filesystem::directory_iterator(folder, missing)) {
      if (lowercase(entry.path().extension().native()) == ".toml")  // npm.read.toml is npm:read.
        files[join(split(lowercase(entry.path().stem().native()), "."), ":")] = entry.path();
    }
    if (files.empty())
      throw failure("there are no presets in {}", folder.native()).with_remedy("install pvisor again");
  }
  return files;
}

Preset load_preset(const std::string& name, const Path& file) {
  const Document document(file, read_file(file, Document::largest));
  const toml::table& fields = document.table(
      document.root(), "a preset",
      spellings("description", "allow", "script", "requests", "pass_env", "caches", "sign_in",
                "folder_variable", "deny_quietly", "command", "env", "publish", "hide_env_files"));
  Preset preset{name, document.required_text(fields, "description")};
  if (fields.contains("script")) preset.script = document.required_text(fields, "script");
  if (fields.contains("folder_variable"))
    preset.folder_variable = document.required_text(fields, "folder_variable");
  preset.requests = document.texts(fields, "requests");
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
  for (const toml::node& rule : document.array(fields.get("deny_quietly"), "deny_quietly")) {
    preset.deny_quietly.push_back(document.rule(rule, "deny_quietly"));
    preset.deny_quietly.back().origin = "preset " + name;
  }
  preset.command = document.texts(fields, "command");
  for (const toml::node& entry : document.array(fields.get("env"), "env")) {
    preset.variables.push_back(document.text(entry, "env"));
    if (!contains(preset.variables.back(), '=')) fail("{}: 'env' takes NAME=VALUE", document.place(entry));
  }
  for (const toml::node& port : document.array(fields.get("publish"), "publish")) {
    const std::string text = document.text(port, "publish");
    preset.ports.push_back(document.at(port, [&] { return policy::parse_port(text); }));
  }
  if (const toml::node* hides = fields.get("hide_env_files"))
    preset.hides_env_files = document.toggle(*hides, "hide_env_files");
  return preset;
}

/// What follows a URL on its line: a scheme, the credential and perhaps a variable that should hold its
/// placeholder. Without that, the URL's own password.
std::optional<control::Secret> credential_for(const Url& url, const policy::Rule& host,
                                              std::span<const std::string_view> words) {
  control::Secret secret{.name = words.size() > 2 ? std::string(words[2]) : "", .hosts = {host}};
  const std::string_view scheme = words.size() > 1 ? words[0] : "Basic";
  secret.value = words.size() > 1 ? std::string(words[1]) : url.credentials.value_or("");
  if (scheme == "Encoded") secret.value = base64_decode(secret.value).value_or("");
  if (scheme == "Basic" || scheme == "Encoded") {
    // A token may stand as the user, with no password.
    const std::size_t colon = std::min(secret.value.find(':'), secret.value.size());
    const bool has_password = colon + 1 < secret.value.size();
    secret.authorization = has_password ? "Basic " + secret.value.substr(0, colon) + ":{}" : "Basic {}:";
    secret.value = has_password ? secret.value.substr(colon + 1) : secret.value.substr(0, colon);
  } else {
    secret.authorization = scheme == "Bearer" ? "Bearer {}" : "{}";
  }
  secret.authorizes_below = "/";

  return url.tls && !secret.value.empty() ? std::optional(secret) : std::nullopt;
}

std::vector<policy::Rule> request_rules_for(const Preset& preset, const Url& url, const policy::Rule& host) {
  std::string base = url.path.substr(0, url.path.find('?'));
  if (!base.ends_with('/')) base += '/';
  std::vector<policy::Rule> rules;
  for (const std::string& request : preset.requests) {
    const auto words = split(request, " ");
    rules.push_back(policy::Rule::from_target(
        fmt::format("{} {}://{}{}{}", words.at(0), url.tls ? "https" : "http", host.target(),
                    words.at(1).starts_with('/') ? "" : base, words[1]),
        host.origin));
    rules.back().allow_private_ips = true;
  }
  return rules;
}

}  // namespace

std::vector<Preset> all_presets() {
  std::vector<Preset> presets;
  for (const auto& [name, file] : preset_files()) presets.push_back(load_preset(name, file));
  return presets;
}

Preset find_preset(const std::string& name) {
  std::vector<std::string_view> names;
  const auto files = preset_files();
  for (const auto& [known, file] : files) {
    if (known == name) return load_preset(name, file);
    names.push_back(known);
  }
  throw failure("there is no preset '{}'", name)
      .with_remedy("{}see `pvisor policy presets`", guess_for(name, names));
}

void add_preset_settings(Settings& settings) {
  Strings variables;
  for (const std::string& name : settings.presets) {
    const Preset preset = find_preset(name);
    if (settings.command.empty() && !settings.image) settings.command = preset.command;
    for (const std::string& entry : preset.variables) {
      const std::string variable(variable_name(entry));
      const std::string_view value = variable_value(entry);
      if (!places::variable(variable.c_str()))
        set_variable(
            variables, variable,
            value.starts_with("~/") ? (places::home() / value.substr(2)).native() : std::string(value));
    }
    for (const std::uint16_t port : preset.ports) settings.publish.push_back({port, port, true});
  }
  settings.variables.insert(settings.variables.begin(), variables.begin(), variables.end());
}

PresetRules rules_of(const Preset& preset, const Path& workspace) {
  PresetRules found{preset.allow};
  if (preset.script.empty()) return found;
  const Output output =
      run_outside({"/bin/sh", "-c", "records=$1; shift; . \"$0\"\n" + preset.script,
                   places::installed("share/pvisor/files/preset-functions.sh"), places::runs()},
                  workload_places(workspace));
  std::set<std::string> seen;
  for (const std::string_view line : split(output.text, "\r\n")) {
    const auto words = split(line, preset.requests.empty() ? " \t\"',;" : " \t");
    for (std::size_t i = 0;
         i < (preset.requests.empty() ? words.size() : std::min<std::size_t>(words.size(), 1)); ++i) {
      const auto url = Url::parse(words[i]);
      if (!url || !url->host) continue;
      // The user chose this mirror, and it may well be on their own network.
      const policy::Rule host{
          policy::Pattern::of(*url->host), {url->port}, {}, true, "preset " + preset.name};
      for (policy::Rule& rule :
           preset.requests.empty() ? std::vector{host} : request_rules_for(preset, *url, host)) {
        if (seen.insert(rule.to_string()).second) found.allow.push_back(std::move(rule));
      }
      auto secret =
          preset.requests.empty() ? std::nullopt : credential_for(*url, host, std::span(words).subspan(1));
      if (!secret) continue;
      // One host may have several registries, each with a credential of its own. The first also serves the
      // rest.
      if (!seen.insert("credential for " + host.target()).second)
        secret->authorizes_below = url->path.ends_with('/') ? url->path : url->path + '/';
      found.secrets.insert(found.secrets.begin(), std::move(*secret));
    }
  }
  if (found.allow.empty()) {
    throw failure("the preset {} found no hosts", preset.name)
        .with_remedy("check that {} is installed and configured, or use --allow",
                     split(preset.name, ":").at(0));
  }
  return found;
}

}  // namespace pvisor::launcher
