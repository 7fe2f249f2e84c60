#include "fixture.hpp"

namespace pvisor {

TEST_F(SystemTest, SaysNothingAfterACleanRun) {
  EXPECT_EQ(sh("pvisor run --allow a.test probe echo a.test").err, "");
}

TEST_F(SystemTest, ExplainsDenialsAndGivesTheFlagsThatAllowThem) {
  const Outcome outcome = sh(R"(probe unix_listen docker.sock STREAM heard & await test -e heard
    pvisor run --allow a.test:80 --allow lan.test sh -c '
      curl -s b.test; curl -s b.test; curl -s a.test:81 lan.test
      probe unix_connect docker.sock; dig "\\027[2J\$(x).test" >/dev/null')");
  EXPECT_THAT(outcome.err, ContainsRegex("b.test +2x +not-in-allowlist")) << "repeats are counted";
  EXPECT_THAT(outcome.err, HasSubstr("docker.sock"));
  EXPECT_THAT(outcome.err, Not(HasSubstr("\x1b"))) << "a name's escape sequence reached the terminal";
  EXPECT_THAT(outcome.err,
              EndsWith("to allow, add: --allow b.test --allow a.test:81 --allow-private lan.test:80\n"));
}

constexpr auto run_failing_on_deny = "pvisor run --fail-on-deny --allow a.test --deny b.test sh -c ";

TEST_F(SystemTest, FailOnDenyPassesOverADenialThatARuleAskedFor) {
  EXPECT_EQ(sh(std::string(run_failing_on_deny) + "'probe echo b.test; true'").code, 0);
}

TEST_F(SystemTest, FailsOnADenialThatNoRuleForesaw) {
  EXPECT_EQ(sh(std::string(run_failing_on_deny) + "'probe echo c.test; true'").code, 123);
}

TEST_F(SystemTest, FailOnDenyKeepsTheCommandsOwnFailure) {
  EXPECT_EQ(sh(std::string(run_failing_on_deny) + "'probe echo c.test; exit 5'").code, 5);
}

}  // namespace pvisor
