#include "commands.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/launcher/cli/output.hpp"
#include "pvisor/launcher/files/finished.hpp"
#include "pvisor/launcher/policy_commands/commands.hpp"
#include "pvisor/launcher/review/commands.hpp"
#include "pvisor/os/process.hpp"

namespace pvisor::launcher {
namespace {

std::string overview() {
  Table table;
  for (const Command& command : commands())
    table.push_back({"", std::string(command.name), std::string(command.summary)});
  return fmt::format(
      "Usage: pvisor COMMAND [flags]\n\nRun a command that can reach the hosts you name and nothing "
      "else.\n\nCommands:\n{}\nExample:\n  {}\n\n"
      "`pvisor COMMAND --help` has each command's flags.\n",
      render(table), commands()[0].example);
}

/// For a command with many flags. Those that no group names come last.
using FlagGroup = std::pair<std::string_view, std::string_view>;
constexpr auto flag_groups = std::to_array<FlagGroup>(
    {{"Common flags", "allow preset secret publish stage vm config ask"},
     {"Network", "allow-private deny policy deny-all limit allow-unix ssh-agent dns ask-timeout"},
     {"Files and variables", "files writable reveal hide protect env pass-env clear-env"},
     {"Scripts and CI", "name report timeout fail-on-deny quiet pass-fd"},
     {"VMs and containers", "executor as-root rootfs image kernel memory cpu"}});

std::string help_for(const Command& command) {
  const bool is_grouped = command.scope == Option::Scope::run;
  std::vector<Flag> left = command.flags();
  const auto describe = [](const Flag& flag) {
    const std::string usage = fmt::format("  --{} {}", flag.name, flag.value_name);
    return fmt::format("{:26}{}{}\n", usage, usage.size() < 26 ? "" : "\n" + std::string(26, ' '), flag.help);
  };
  std::string text =
      fmt::format("Usage: pvisor {} [flags] {}\n\n{}.\n", command.name, command.operands, command.summary);
  for (const auto& [title, names] : std::span(flag_groups).first(is_grouped ? flag_groups.size() : 0)) {
    text += fmt::format("\n{}:\n", title);
    for (const std::string_view name : split(names, " ")) {
      const auto flag = std::ranges::find(left, name, &Flag::name);
      ensure(flag != left.end(), "a group names an unknown flag");
      text += describe(*flag);
      left.erase(flag);
    }
  }
  text += is_grouped ? "\nOther flags:\n" : "\nFlags:\n";
  for (const Flag& flag : left) text += describe(flag);
  return text + fmt::format("\nExample:\n  {}\n", command.example);
}

int without_command(const Strings& words) {
  const auto asks_help = [](const std::string& word) {
    return word == "--help" || word == "-h" || word == "help";
  };
  if (!words.empty() && words[0] == "--version") return print("pvisor " PVISOR_VERSION "\n");
  if (words.empty() || asks_help(words[0]) ||
      (words[0] == "policy" && (words.size() == 1 || asks_help(words[1])))) {
    print(overview());
    return !words.empty() && asks_help(words.back()) ? 0 : exit_code::usage;
  }
  std::vector<std::string_view> names;
  for (const Command& command : commands()) names.push_back(command.name);
  const std::string typed = words[0] == "policy" ? "policy " + words[1] : words[0];
  throw failure("there is no command '{}'", typed)
      .with_remedy("{}see `pvisor --help`", guess_for(typed, names, "`pvisor ", "`"));
}

}  // namespace

const std::vector<Command>& commands() {
  static const std::vector<Command> all{
      run_command(),          exec_command(),           attach_command(),         trust_command(),
      status_command(),       logs_command(),           diff_command(),           apply_command(),
      discard_command(),      list_command(),           prune_command(),          metrics_command(),
      policy_check_command(), policy_suggest_command(), policy_presets_command(), allow_command(),
      deny_command(),         watch_command(),          answer_command(),         doctor_command(),
      generate_command()};
  return all;
}

int dispatch(const Strings& arguments) {
  Strings words = arguments;
  if (words.size() > 1 && words[0] == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  const auto command = std::ranges::find_if(commands(), [&](const Command& candidate) {
    const auto name = split(candidate.name, " ");
    return words.size() >= name.size() && std::equal(name.begin(), name.end(), words.begin());
  });
  try {
    if (command == commands().end()) return without_command(words);
    const Arguments parsed =
        command->parse({words.begin() + std::ssize(split(command->name, " ")), words.end()});
    if (parsed.has("help")) return print(help_for(*command));
    // Before anything reads a file that a killed run's workload may have changed.
    if (command->name != "generate") settle_killed_runs();
    return command->run(parsed);
  } catch (const std::exception& error) {
    tell_user(error.what());
    return command != commands().end() && command->runs_workload() ? exit_code::pvisor_failed
                                                                   : exit_code::usage;
  }
}

}  // namespace pvisor::launcher
