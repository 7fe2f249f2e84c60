#include "pvisor/launcher/project/trust.hpp"

#include "commands.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/launcher/cli/output.hpp"
#include "pvisor/os/places.hpp"
#include "pvisor/os/process.hpp"

namespace pvisor::launcher {
namespace {

/// What is easy to miss in the file itself.
Strings weighty_grants(const Settings& settings) {
  Strings grants;
  for (const SecretSetting& setting : settings.secrets) {
    Strings hosts;
    for (const policy::Rule& host : setting.secret.hosts) hosts.push_back(host.target());
    grants.push_back(fmt::format("send the secret {} to {}", setting.secret.name, join(hosts, ", ")));
    if (!setting.from_command.empty())
      grants.push_back("run outside the sandbox: " + format_command(setting.from_command));
  }
  for (const control::ModelRoute& route : settings.routes) {
    if (!route.api_key_env.empty())
      grants.push_back(fmt::format("send the key {} to {}", route.api_key_env, route.upstream));
  }
  if (settings.mode.value_or(policy::Mode::allowlist) != policy::Mode::allowlist &&
      settings.mode != policy::Mode::deny)
    grants.emplace_back("reach hosts that no rule names");
  if (settings.network == NetworkMode::proxy || settings.strictness == Strictness::observe)
    grants.emplace_back("run without enforcement");
  if (settings.file_mode == record::FileMode::open) grants.emplace_back("read and write all your files");
  for (const Path& path : settings.writable) grants.push_back("write " + path.native());
  for (const NamedPath& named : settings.reveal) grants.push_back("read " + named.path.native());
  for (const Path& path : settings.allow_unix) grants.push_back("use the socket " + path.native());
  for (const std::string& name : settings.pass_env) grants.push_back("read the variable " + name);
  for (const std::string& entry : settings.variables)
    grants.push_back(fmt::format("set the variable {}", variable_name(entry)));
  for (const std::string& name : settings.presets) grants.push_back("use the preset " + name);
  for (const policy::Rule& rule : settings.rules.allow) {
    if (rule.allow_private_ips) grants.push_back(fmt::format("reach {} on a private address", rule.target()));
  }
  for (const auto& path : {settings.report, settings.pcap}) {
    if (path) grants.push_back("overwrite " + path->native());
  }
  return grants;
}

int trust(const Arguments& arguments) {
  const auto file = arguments.operands.empty() ? find_project_config(places::current())
                                               : std::filesystem::absolute(arguments.operands[0]);
  if (!file)
    throw failure("this project has no pvisor.toml")
        .with_remedy("make one with `pvisor policy suggest > pvisor.toml`");
  const std::array<std::string, 2> names{
      std::filesystem::weakly_canonical(file->parent_path()) / file->filename(),
      std::filesystem::weakly_canonical(*file)};
  TrustedFiles trusted = read_trusted_files();
  if (arguments.has("revoke")) {
    if (trusted.erase(names[0]) + trusted.erase(names[1]) == 0) fail("{} is not trusted", file->native());
    write_trusted_files(trusted);
    return print(fmt::format("{} is no longer trusted.\n", printable(names[0])));
  }
  const std::string content = read_config(*file);
  Settings settings;
  load_config(*file, content, settings);
  std::string text = fmt::format("{} says:\n", printable(names[0]));
  for (const std::string_view line : split(content, "\r\n")) text += fmt::format("  {}\n", printable(line));
  if (const Strings grants = weighty_grants(settings); !grants.empty()) {
    text += "So a run may:\n";
    for (const std::string& grant : grants) text += fmt::format("  {}\n", printable(grant));
  }
  print(text);
  for (const std::string& name : names) trusted[name] = content;
  write_trusted_files(trusted);
  return print("It is trusted now, as it stands. `pvisor trust --revoke` takes that back.\n");
}

}  // namespace

Command trust_command() {
  return {.name = "trust",
          .operands = "[FILE]",
          .summary = "Show what the project's pvisor.toml grants, and let `run` read it unasked",
          .example = "pvisor trust",
          .own_flags = {{"revoke", "", "Stop trusting it"}},
          .most_operands = 1,
          .run = trust};
}

}  // namespace pvisor::launcher
