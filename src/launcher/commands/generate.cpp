#include <map>

#include "commands.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/launcher/cli/output.hpp"

namespace pvisor::launcher {
namespace {

/// The words that a flag takes, if it takes one of a few.
std::string choices_of(const Flag& flag) {
  return contains(flag.value_name, '|') && !contains(flag.value_name, '[')
             ? join(split(flag.value_name, "|"), " ")
             : "";
}

/// The words that may follow `pvisor`, and those that may follow `pvisor policy`.
std::string words_after(std::string_view prefix) {
  std::vector<std::string_view> words;
  for (const Command& command : commands()) {
    if (!command.name.starts_with(prefix)) continue;
    const std::string_view word = split(command.name.substr(prefix.size()), " ")[0];
    if (!contains(words, word)) words.push_back(word);
  }
  return join(words, " ");
}

std::string manual() {
  const auto roff = [](std::string_view text) { return "\\&" + escape(text, "-\\"); };
  std::string text =
      ".TH PVISOR 1 \"\" \"pvisor " PVISOR_VERSION
      "\"\n.SH NAME\npvisor \\- run a command that can reach the hosts you name and nothing else\n"
      ".SH SYNOPSIS\n.B pvisor\n.I COMMAND\n[flags]\n.SH COMMANDS\nRUN is a run's id, a unique start of one, "
      "or \\fBlast\\fP, the default.\n";
  for (const Command& command : commands()) {
    text += fmt::format(".SS pvisor {} [flags] {}\n{}.\n", command.name, roff(command.operands),
                        roff(command.summary));
    for (const Flag& flag : command.flags())
      text += fmt::format(".TP\n\\fB\\-\\-{}\\fP {}\n{}.\n", roff(flag.name), roff(flag.value_name),
                          roff(flag.help));
    text += fmt::format(".PP\nExample: {}\n", roff(command.example));
  }
  return text +
         ".SH EXIT STATUS\n\\fBpvisor run\\fP exits as its workload did, or with 123 on "
         "\\-\\-fail\\-on\\-deny, 124 on \\-\\-timeout, 125 if pvisor\n"
         "failed, and 126 or 127 as a shell would. Other commands exit 2 on bad usage.\n.SH SEE ALSO\n.BR "
         "pvisord (1)\n";
}

std::string bash_completion() {
  std::string flag_cases;
  std::map<std::string_view, std::string> choices;
  for (const Command& command : commands()) {
    Strings flags;
    for (const Flag& flag : command.flags()) {
      flags.push_back(fmt::format("--{}", flag.name));
      if (!choices_of(flag).empty()) choices[flag.name] = choices_of(flag);
    }
    flag_cases += fmt::format("    '{} '*) words='{}' ;;\n", command.name, join(flags, " "));
  }
  std::string value_cases;
  for (const auto& [flag, words] : choices)
    value_cases += fmt::format("    *' --{} ') words='{}' ;;\n", flag, words);
  return fmt::format(
      "_pvisor() {{\n  local words=\n  case \"${{COMP_WORDS[*]:1:COMP_CWORD-1}} \" in\n    *' -- '*) ;;\n    "
      "' ') words='{}' ;;\n    'policy ') words='{}' ;;\n{}{}  esac\n"
      "  [[ $words == --* && $2 != -* ]] || mapfile -t COMPREPLY < <(compgen -W \"$words\" -- "
      "\"$2\")\n}}\ncomplete -o default -F _pvisor pvisor\n",
      words_after(""), words_after("policy "), value_cases, flag_cases);
}

std::string zsh_completion() {
  std::string cases;
  for (const Command& command : commands()) {
    const auto depth = split(command.name, " ").size();
    cases += fmt::format("  '{} '*)\n    shift {} words; (( CURRENT -= {} ))\n    _arguments -S",
                         command.name, depth, depth);
    for (const Flag& flag : command.flags()) {
      const std::string action = choices_of(flag).empty() ? "_files" : "(" + choices_of(flag) + ")";
      cases += " \\\n      " + shell_quote(fmt::format("*--{}[{}]{}", flag.name, escape(flag.help, "[]:"),
                                                       flag.value_name.empty() ? "" : ":value:" + action));
    }
    cases += command.runs_workload() ? " '*::command:_normal' ;;\n" : " '*:operand:' ;;\n";
  }
  return fmt::format(
      "#compdef pvisor\ncase \"${{words[2,CURRENT-1]}} \" in\n  ' ') compadd {} ;;\n  'policy ') compadd {} "
      ";;\n{}esac\n",
      words_after(""), words_after("policy "), cases);
}

std::string fish_completion() {
  std::string text = fmt::format(
      "complete -c pvisor -f -n __fish_use_subcommand -a '{}'\ncomplete -c pvisor -f -n "
      "'__fish_seen_subcommand_from policy' -a '{}'\n",
      words_after(""), words_after("policy "));
  for (const Command& command : commands()) {
    for (const Flag& flag : command.flags()) {
      const std::string value = !choices_of(flag).empty() ? fmt::format(" -x -a '{}'", choices_of(flag))
                                                          : (flag.value_name.empty() ? "" : " -r");
      text += fmt::format("complete -c pvisor -n '__fish_seen_subcommand_from {}' -l {}{} -d '{}'\n",
                          split(command.name, " ").back(), flag.name, value, escape(flag.help, "'\\"));
    }
  }
  return text;
}

int generate(const Arguments& arguments) {
  const std::map<std::string, std::string (*)()> makers{
      {"man", manual}, {"bash", bash_completion}, {"zsh", zsh_completion}, {"fish", fish_completion}};
  const auto maker = makers.find(arguments.operands[0]);
  if (maker == makers.end()) fail("'{}' is not one of man, bash, zsh, fish", arguments.operands[0]);
  return print(maker->second());
}

}  // namespace

Command generate_command() {
  return {.name = "generate",
          .operands = "man|bash|zsh|fish",
          .summary = "Print the manual page, or a shell's completions",
          .example = "source <(pvisor generate bash)",
          .least_operands = 1,
          .most_operands = 1,
          .run = generate};
}

}  // namespace pvisor::launcher
