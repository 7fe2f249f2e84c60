#include "fixture.hpp"

namespace pvisor {

TEST_P(EveryDriver, BehavesLikeTheCommandItself) {
  const Outcome outcome = sh(R"sh(echo in | ODD=$'a\xffb' $RUN show_surroundings.sh; echo "@@ exit code = $?"
    echo @@ folder inside; cat here; echo @@ folder outside; pwd
    echo @@ children left; pgrep -fx 'sleep 777')sh");
  const Results shown(outcome);
  EXPECT_EQ(shown["standard input"], "in\n");
  EXPECT_EQ(shown["user"], "4242\n");
  EXPECT_EQ(shown["bytes of ODD"], " 61 ff 62\n");
  EXPECT_EQ(shown["exit code"], "42\n");
  EXPECT_EQ(shown["folder inside"], shown["folder outside"]);
  EXPECT_EQ(shown["children left"], "");
  EXPECT_EQ(outcome.err, "err\n");
  EXPECT_EQ(record()["state"], "failed");
}

TEST_P(EveryDriver, ExitsWith127ForACommandThatIsNotFound) {
  EXPECT_EQ(sh("$RUN no-such-command").code, 127);
}

TEST_P(EveryDriver, ExitsWith126ForAFileThatIsNotExecutable) { EXPECT_EQ(sh("$RUN /etc/passwd").code, 126); }

TEST_P(EveryDriver, BlamesTheInterpreterOfAScriptWithDosLineEnds) {
  EXPECT_THAT(sh(R"(printf '#!/bin/sh\r\n' >saved; chmod +x saved; $RUN ./saved)").err,
              HasSubstr("its interpreter"));
}

TEST_P(EveryDriver, ExitsWith143AndIsCancelledOnSigterm) {
  EXPECT_EQ(sh("$RUN sh -c 'touch up; exec sleep 100' & await test -e up; kill $!; wait $!").code, 143);
  EXPECT_EQ(record()["state"], "cancelled");
}

TEST_P(EveryDriver, IgnoresSighupUnderNohup) {
  EXPECT_EQ(sh("nohup $RUN sh -c 'touch up; sleep 1' & await test -e up; kill -HUP $!; wait $!").code, 0);
}

TEST_F(SystemTest, EndsARunThatOutlastsItsTimeout) {
  EXPECT_EQ(sh(R"(pvisor run --timeout 200ms sh -c 'trap "" TERM; sleep 100')").code, 124);
  EXPECT_EQ(record()["state"], "cancelled");
}

TEST_P(HostDrivers, KeepsInheritedPipes) { EXPECT_EQ(out("$RUN cat <(echo piped)"), "piped\n"); }

TEST_P(HostDrivers, LeavesTheEnvironmentAsItIs) {
  const Results environment =
      results("echo @@ outside; env -u _ | sort; echo @@ inside; $RUN --files open env -u _ | sort");
  EXPECT_EQ(environment["inside"], environment["outside"]);
}

TEST_F(SystemTest, ClearsTheEnvironmentExceptForWhatIsPassed) {
  EXPECT_EQ(
      out("SECRET=1 KEPT=2 pvisor run --clear-env --pass-env KEPT sh -c 'echo SECRET=$SECRET KEPT=$KEPT'"),
      "SECRET= KEPT=2\n");
}

TEST_F(SystemTest, RootKeepsItsUsers) {
  if (!started_by_root()) GTEST_SKIP() << "the tests were not started by root";
  EXPECT_EQ(as_root("pvisor run --allow a.test setpriv --reuid 4242 curl -s a.test/hello"), "hello\n");
}

}  // namespace pvisor
