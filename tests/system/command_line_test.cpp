#include "fixture.hpp"

namespace pvisor {

TEST_F(SystemTest, BadInputGivesOneLineWithThePlaceAndTheFix) {
  out(R"(printf '[[overlaynet.rules]]\nhost = "a.test"\nport = 443\n' >port.toml
         printf '[[overlaynet.rules]]\nhost = "a.test"\ntransports = ["https"]\n' >https.toml)");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"--alow a.test", "did you mean --allow?"},
      {"--allow-p a.test", "unknown flag --allow-p"},
      {"--allow https://a.test/x", "--allow: a rule takes a host, not a URL; write a.test:443"},
      {"--allow --vm", "--allow needs a value"},
      {"--quiet=yes", "takes no value"},
      {"-x", "unknown flag -x"},
      {"--config port.toml", "port.toml:3: unknown key 'port' in overlaynet.rules; did you mean 'ports'?"},
      {"--config none.toml", "cannot open none.toml"},
      {"--config https.toml", "use tcp_tunnel"},
      {"--deny a.test", "--policy internet"},
      {"--strict --overlaynet proxy", "leave out one"},
      {"--vm --overlaynet proxy", "cannot serve a VM"},
      {"--memory 1G", "add --vm"},
      {"--preset nmp", "did you mean 'npm'"},
      {"--preset zypper", "no preset 'zypper'; see"},
      {"--frobnicate", "unknown flag --frobnicate; see"},
      {"--allow a.test:80,443", "a.test:80 and a.test:443"},
      {"--hide nothing", "name a file or folder that is there"},
      {"--timeout soon", "such as 30s"},
      {R"(--allow $'a\e[2J')", R"(\x1b)"}};
  for (const auto& [flags, message] : cases) {
    SCOPED_TRACE(flags);
    const Outcome outcome = sh("pvisor run " + flags + " -- echo started");
    EXPECT_EQ(outcome.code, 125);
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
  }
}

TEST_F(SystemTest, ABadFlagOfAnotherCommandExitsWith2) { EXPECT_EQ(sh("pvisor status --nonsense").code, 2); }

TEST_F(SystemTest, EveryCommandHasHelpWithAnExample) {
  const auto commands =
      lines_of(out(R"(pvisor --help | sed -n '/^Commands/,/^$/s/^  \([a-z]\+\( [a-z]\+\)\?\)  .*/\1/p')"));
  EXPECT_THAT(commands, SizeIs(21));
  for (const std::string& command : commands) {
    SCOPED_TRACE(command);
    EXPECT_THAT(out("pvisor " + command + " --help | grep -A1 ^Example"), HasLines(1, HasSubstr("pvisor")));
  }
}

TEST_F(SystemTest, TheManualHasASectionForEveryCommand) {
  EXPECT_THAT(out("cat $WORLD/prefix/share/man/man1/pvisor.1"), HasLines(21, StartsWith(".SS")));
}

TEST_F(SystemTest, BashCompletesFlagsAndCommands) {
  preamble_ = "source $WORLD/prefix/share/bash-completion/completions/pvisor\n";
  EXPECT_EQ(out("COMP_WORDS=(pvisor run --dn); COMP_CWORD=2 _pvisor pvisor --dn; echo ${COMPREPLY[@]}"),
            "--dns\n");
  EXPECT_EQ(out("COMP_WORDS=(pvisor po); COMP_CWORD=1 _pvisor pvisor po; echo ${COMPREPLY[@]}"), "policy\n");
}

TEST_F(SystemTest, ZshParsesItsCompletions) {
  EXPECT_EQ(out("zsh -n $WORLD/prefix/share/zsh/vendor-completions/_pvisor"), "");
}

TEST_F(SystemTest, FishCompletesAFlagsValueWithItsHelp) {
  EXPECT_EQ(out(R"(fish -c "source $WORLD/prefix/share/fish/vendor_completions.d/pvisor.fish
                            complete -C 'pvisor run --dns r'")"),
            "real\tWhich addresses the workload is given. Default synthetic\n");
}

TEST_F(SystemTest, RunsHelpHasTheCommonFlagsFirst) {
  EXPECT_THAT(out("pvisor run --help"), ContainsRegex("--allow .*--secret .*--max-flows"));
}

TEST_F(SystemTest, OneFlowIsNoPlural) {
  EXPECT_THAT(out("pvisor run --allow a.test probe echo a.test; pvisor status; pvisor policy suggest"),
              AllOf(HasSubstr("1 flow"), Not(ContainsRegex(" 1 (TCP )?flows"))));
}

}  // namespace pvisor
