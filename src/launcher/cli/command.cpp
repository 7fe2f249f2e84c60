#include "pvisor/launcher/cli/command.hpp"

#include <getopt.h>

#include "pvisor/base/error.hpp"
#include "pvisor/os/places.hpp"

namespace pvisor::launcher {

Strings Arguments::values(std::string_view flag) const {
  Strings found;
  for (const auto& [given, value] : flags) {
    if (given.name == flag) found.push_back(value);
  }
  return found;
}

std::optional<std::string> Arguments::last(std::string_view flag) const {
  const Strings found = values(flag);
  return found.empty() ? std::nullopt : std::optional(found.back());
}

Settings Arguments::settings() const {
  Settings settings;
  for (const std::string& file : values("config")) load_config(file, settings);
  const Path folder = std::filesystem::current_path();
  for (const auto& entry : flags) {
    if (entry.first.setting == nullptr) continue;
    const std::string origin = fmt::format("--{}", entry.first.name);
    at_place(origin, [&] { entry.first.setting->apply(settings, {entry.second, origin, folder}); });
  }
  return settings;
}

record::RunFolder Arguments::run() const {
  return record::Store(places::runs()).find(operands.empty() ? "last" : operands[0]);
}

std::vector<Flag> Command::flags() const {
  std::vector<Flag> all = own_flags;
  if (scope) all.push_back({"config", "FILE", "Read settings from a TOML file. Flags add to its lists"});
  for (const Option& option : options()) {
    if (scope && option.scope <= *scope && !option.flag.empty())
      all.push_back({option.flag, option.value_name, option.help, option.alias, &option});
  }
  all.push_back({"help", "", "Print this help"});
  return all;
}

Arguments Command::parse(const Strings& words) const {
  std::vector<std::string_view> names;  // Each is a literal, and so ends in a NUL.
  std::vector<Flag> meanings;
  std::vector<option> table;
  for (const Flag& flag : flags()) {
    for (const std::string_view spelling : {flag.name, flag.alias}) {
      if (spelling.empty()) continue;
      names.push_back(spelling);
      meanings.push_back(flag);
      table.push_back(
          {spelling.data(), flag.value_name.empty() ? no_argument : required_argument, nullptr, 0});
    }
  }
  table.push_back({});

  Strings line = words;
  line.insert(line.begin(), "pvisor");
  const std::vector<char*> pointers = c_strings(line);
  Arguments arguments;
  optind = 0;
  while (true) {
    const auto at = static_cast<std::size_t>(std::max(optind, 1));
    // The workload's own flags begin at its name. Elsewhere, flags and operands may be mixed.
    const int found = getopt_long(static_cast<int>(line.size()), pointers.data(),
                                  runs_workload() ? "+:" : "-:", table.data(), nullptr);
    if (found == -1) break;
    if (found == 1) {
      arguments.operands.emplace_back(optarg);
      continue;
    }
    // Only a whole name counts: getopt would take --allow-p for --allow-private.
    const std::string word = line[at] == "-h" ? "--help" : line[at].substr(0, line[at].find('='));
    const std::string_view bare =
        std::string_view(word).substr(std::min(word.find_first_not_of('-'), word.size()));
    const auto known = std::ranges::find(names, bare);
    if (known == names.end() || !word.starts_with("--"))
      fail("unknown flag {}; did you mean --{}? See `pvisor {} --help`", word,
           nearest(lowercase(bare), names), name);
    const Flag& flag = meanings[static_cast<std::size_t>(known - names.begin())];
    const bool lacks_value = !flag.value_name.empty() &&
                             (found == ':' || (optarg == pointers[at + 1] && line[at + 1].starts_with("--")));
    if (lacks_value) fail("{0} needs a value; write {0} {1}", word, flag.value_name);
    if (found == '?' && flag.name != "help") fail("{0} takes no value; write {0} alone", word);
    arguments.flags.emplace_back(flag, flag.value_name.empty() ? "" : optarg);
  }
  arguments.operands.insert(arguments.operands.end(), line.begin() + optind, line.end());
  const std::size_t count = arguments.operands.size();
  if (!arguments.has("help") && (count < least_operands || count > most_operands)) {
    fail("`pvisor {}` takes {}, as in `{}`", name, operands.empty() ? "only flags" : operands, example);
  }
  return arguments;
}

const std::vector<Command>& commands() {
  static const std::vector<Command> all{run_command(),
                                        attach_command(),
                                        status_command(),
                                        logs_command(),
                                        list_command(),
                                        prune_command(),
                                        metrics_command(),
                                        policy_check_command(),
                                        policy_suggest_command(),
                                        policy_presets_command(),
                                        allow_command(),
                                        deny_command(),
                                        watch_command(),
                                        doctor_command(),
                                        generate_command()};
  return all;
}

}  // namespace pvisor::launcher
