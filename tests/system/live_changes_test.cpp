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

}  // namespace pvisor
