#include "fixture.hpp"

namespace pvisor {

// `terminal` fails at the first text that it waits for in vain, and names it.

TEST_P(EveryDriver, GivesTheTerminalToTheCommand) {
  const std::string resize = " =50 '?rows 50'";
  const std::string interrupt = R"( '!\x03' '?interrupted')";
  const std::string suspend = in_vm() ? "" : R"( '!\x1a' '?Stopped' '?prompt> ' '!fg\n' '?program')";
  const std::string finish = R"( '!\n' '?hello' '?prompt> ' '!echo code $?\n' '?code 0')";
  EXPECT_THAT(out(R"(terminal "$RUN --allow a.test terminal_program.py" '?listening')" + resize + interrupt +
                  suspend + finish),
              HasLines(1, HasSubstr("interrupted")))
      << "one Ctrl-C must be one SIGINT";
}

TEST_P(HostDrivers, SharesTheTerminalWithTheRestOfAPipeline) {
  const std::string shown = out(R"sh(terminal "$RUN pipeline_program.sh | (trap '' INT; cat)" '?listening' \
    '!\x03' '?interrupted' '!\x1a' '?Stopped' '!fg\n' '?program' '!\n' '?finished' '?prompt> ')sh");
  EXPECT_THAT(shown, HasLines(1, HasSubstr("interrupted"))) << "one Ctrl-C must be one SIGINT";
}

TEST_P(HostDrivers, RunsAnInteractiveShellWithJobControl) {
  const std::string shown = out(R"(terminal "$RUN env PS1=in''ner: bash --norc" '?inner:' \
    '!sh -c "echo go\"\"ing; exec sleep 100"\n' '?going' '!\x03' '?inner:' \
    '!exit 3\n' '?prompt> ' '!echo code $?\n' '?code 3')");
  EXPECT_THAT(shown, Not(HasSubstr("job control")));
}

TEST_F(SystemTest, UsesColourOnATerminal) {
  EXPECT_THAT(out("terminal 'pvisor run curl -s b.test' '?add:'"), HasSubstr("\x1b[31m"));
}

TEST_F(SystemTest, UsesNoColourUnderNoColor) {
  EXPECT_THAT(out("NO_COLOR=1 terminal 'pvisor run curl -s b.test' '?add:'"), Not(HasSubstr("\x1b[3")));
}

}  // namespace pvisor
