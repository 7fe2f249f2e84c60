#include "pvisor/launcher/cli/command.hpp"

#include <getopt.h>

#include "pvisor/base/error.hpp"
#include "pvisor/launcher/project/trust.hpp"
#include "pvisor/os/places.hpp"

namespace pvisor::launcher {

namespace {

/// What a flag sets, where that has one value only.
std::optional<std::string_view> single_setting(const Flag& flag) {
  if (flag.setting == nullptr) return flag.repeats ? std::nullopt : std::optional(flag.name);
  if (flag.setting->shape == Option::Shape::list) return std::nullopt;
  return flag.setting->key.empty() ? flag.setting->short_for : flag.setting->key;
}

/// Were the last one to win, a flag added to a script could undo one that restricts the run.
void refuse_contradictions(const Arguments& arguments) {
  using Typed = std::pair<Flag, std::string>;
  const auto spell = [](const Typed& typed) {
    return fmt::format("--{}{}", typed.first.name,
                       typed.first.value_name.empty() ? "" : " " + shell_quote(typed.second));
  };
  const auto meaning = [](const Typed& typed) {
    return contains(typed.first.value_name, '|') ? lowercase(trim(typed.second)) : typed.second;
  };
  std::map<std::string_view, const Typed*> earlier;
  for (const Typed& typed : arguments.flags) {
    const auto setting = single_setting(typed.first);
    if (!setting) continue;
    const Typed& first = *earlier.try_emplace(*setting, &typed).first->second;
    if (meaning(first) != meaning(typed))
      throw failure("{} contradicts {}", spell(typed), spell(first)).with_remedy("leave out one of them");
  }
}

void refuse_writable_guards(const Settings& flags) {
  for (const auto& [flag, paths] :
       {std::pair("--protect", &flags.protect), std::pair("--hide", &flags.hide)}) {
    const auto both = std::ranges::find_first_of(*paths, flags.writable, {}, &NamedPath::path);
    if (both != paths->end())
      throw failure("--writable {} contradicts {} for that path", shell_quote(both->path.native()), flag)
          .with_remedy("leave out one of them");
  }
}

}  // namespace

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

Settings Arguments::settings(Defaults defaults) const {
  const Path folder = places::current();
  const auto with_flags = [&](Settings settings) {
    for (const auto& entry : flags) {
      if (entry.first.setting == nullptr) continue;
      const std::string origin = fmt::format("--{}", entry.first.name);
      at_place(origin, [&] { entry.first.setting->give(settings, {entry.second, origin, folder}); });
    }
    return settings;
  };
  if (has("writable")) refuse_writable_guards(with_flags({}));
  Settings from_files;
  if (defaults == Defaults::read) load_user_config(from_files);
  if (defaults == Defaults::read && !has("config")) load_project_config(folder, from_files, has("quiet"));
  for (const std::string& file : values("config")) load_named_config(file, read_config(file), from_files);
  return with_flags(std::move(from_files));
}

record::RunFolder Arguments::run() const {
  return record::Store(places::runs()).find(operands.empty() ? "last" : operands[0]);
}

bool Arguments::names_a_live_run() const try {
  return !operands.empty() && run().is_live();
} catch (const Error&) {
  return false;
}

record::RunFolder Arguments::live_run(bool is_named) const {
  return is_named ? run() : record::Store(places::runs()).newest_live();
}

std::vector<Flag> Command::flags() const {
  std::vector<Flag> all = own_flags;
  if (scope)
    all.push_back(
        {"config", "FILE", "Read settings from a TOML file. Flags add to its lists", {}, nullptr, true});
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
      throw failure("unknown flag {}", word)
          .with_remedy("{}see `pvisor {} --help`", guess_for(bare, names, "--", ""), name);
    const Flag& flag = meanings[static_cast<std::size_t>(known - names.begin())];
    const bool lacks_value = !flag.value_name.empty() &&
                             (found == ':' || (optarg == pointers[at + 1] && line[at + 1].starts_with("--")));
    if (lacks_value)
      throw failure("{} needs a value", word).with_remedy("write {} {}", word, flag.value_name);
    if (found == '?' && flag.name != "help")
      throw failure("{} takes no value", word).with_remedy("write {} alone", word);
    const std::string_view implied = flag.setting != nullptr ? flag.setting->implied : "";
    arguments.flags.emplace_back(flag, flag.value_name.empty() ? implied : optarg);
  }
  refuse_contradictions(arguments);
  arguments.before_dashes = arguments.operands.size();
  // A workload's command ends the flags without any dashes.
  if (runs_workload() && line[static_cast<std::size_t>(optind) - 1] != "--")
    arguments.before_dashes = line.size() - static_cast<std::size_t>(optind);
  arguments.operands.insert(arguments.operands.end(), line.begin() + optind, line.end());
  const std::size_t count = arguments.operands.size();
  if (!arguments.has("help") && (count < least_operands || count > most_operands)) {
    fail("`pvisor {}` takes {}, as in `{}`", name, operands.empty() ? "only flags" : operands, example);
  }
  return arguments;
}

}  // namespace pvisor::launcher
