#include "fixture.hpp"

namespace pvisor {

TEST_P(HostDrivers, TakesNewRulesWhileItRuns) {
  const Results after_denial = results("source allow_then_deny.sh");
  EXPECT_EQ(after_denial["open flow"], "ECONNRESET\n");
  EXPECT_EQ(after_denial["new flow"], "unknown\n");
  EXPECT_THAT(out("cat followed"), HasLines(2, HasSubstr(" policy "))) << "the log must show both changes";
}

TEST_P(HostDrivers, TakesNoRuleForARunThatHasEnded) {
  out("$RUN true");
  EXPECT_THAT(sh("pvisor allow last b.test").err, HasLines(1, HasSubstr("not live")));
}

TEST_P(HostDrivers, AsksAPersonAndLooksNothingUpMeanwhile) {
  const Results shown = results("source answer_questions.sh");
  EXPECT_EQ(shown["a.test"], "ping\nping\n") << "allowed once, twice over";
  EXPECT_EQ(shown["b.test"], "ping\nping\n") << "allowed for the run";
  EXPECT_EQ(shown["secret.test"], "ECONNREFUSED\nECONNREFUSED\n") << "denied";
  EXPECT_THAT(lines_of(shown["allowing itself"]), ElementsAre(ContainsRegex("^pvisor.*(no runs|not live)")));
  EXPECT_THAT(lines_of(shown["notices"]), testing::Each(StartsWith("pvisor")));
  EXPECT_THAT(dns_log(), Not(HasSubstr("secret")));
}

TEST_F(SystemTest, NoAnswerInTimeIsADenial) {
  const Outcome outcome = sh("pvisor run --ask --ask-timeout 300ms probe echo secret.test");
  EXPECT_EQ(outcome.out, "ECONNREFUSED\n");
  EXPECT_THAT(outcome.err, HasSubstr("answer with `pvisor watch"));
  EXPECT_EQ(dns_log(), "");
}

TEST_F(SystemTest, AQuestionThatRanOutIsRecordedAsUnanswered) {
  EXPECT_THAT(sh("pvisor run --ask --ask-timeout 100ms probe echo secret.test").err,
              AllOf(HasSubstr("unanswered"), Not(HasSubstr("not-in-allowlist"))));
}

TEST_F(SystemTest, AMistypedDenialCanBeTakenBack) {
  EXPECT_EQ(out(R"(mkfifo go; pvisor run --ask sh -c 'probe echo a.test; cat go; probe echo a.test' &
    await pvisor status; terminal 'pvisor watch' '?Allow' '!d\n' '?takes that back' >/dev/null
    pvisor allow last a.test:7000 >/dev/null; : >go; wait)"),
            "ECONNREFUSED\nping\n");
}

TEST_F(SystemTest, NoNoticeLandsOnAFullScreenProgram) {
  const std::string screen = out(R"sh(echo 'stty raw; echo begin; probe echo a.test
    timeout 2 nc -l 127.0.0.1 4573; echo end; stty sane' >full-screen
    terminal 'pvisor run --ask --ask-timeout 200ms sh full-screen' '?begin' '?end' '?prompt> ')sh");
  EXPECT_THAT(screen, ContainsRegex("pvisor watch.*begin\nECONNREFUSED\nend"));
}

TEST_F(SystemTest, ARuleWithoutItsTargetIsRefused) {
  EXPECT_THAT(sh("pvisor run sleep 60 & await pvisor status; pvisor deny last").err,
              HasSubstr("the target is missing"));
}

}  // namespace pvisor
