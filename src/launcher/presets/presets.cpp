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

std::set<std::string> preset_names() {
  std::set<std::string> names;
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(preset_folder(), missing)) {
    std::string name = entry.path().stem();
    std::ranges::replace(name, '.', ':');  // npm.read.toml is npm:read.
    names.insert(name);
  }
  if (names.empty())
    throw failure("there are no presets in {}", preset_folder().native()).with_remedy("install pvisor again");
  return names;
}

Preset load_preset(const std::string& name) {
  const Path file = preset_folder() / (join(split(name, ":"), ".") + ".toml");
  const Document document(file, read_file(file, Document::largest));
  const toml::table& fields = document.table(document.root(), "a preset",
                                             spellings("description", "allow", "script", "requests",
                                                       "pass_env", "caches", "sign_in", "folder_variable"));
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

PresetRules rules_of(const Preset& preset, const Path& workspace) {
  PresetRules found{preset.allow};
  if (preset.script.empty()) return found;
  const Output output = run_outside({"/bin/sh", "-c", ". \"$0\"\n" + preset.script,
                                     places::installed("share/pvisor/files/preset-functions.sh")},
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
