#include "fixture.hpp"

namespace pvisor {

// A run that can't be stopped is killed by `timeout`, and shows as exit code 137.

TEST_P(HostDrivers, SendsNothingAfterTheTimeoutAndItsGrace) {
  const Outcome outcome = sh(R"(timeout -s KILL 20 $RUN --timeout 1s --limit 50kb/s --allow a.test \
      bash -c 'cat /dev/zero >/dev/tcp/a.test/7005'
    echo $?; sleep 0.5; cp $WORLD/log/overheard then; sleep 1; cmp then $WORLD/log/overheard)");
  EXPECT_EQ(outcome.out, "124\n");
  EXPECT_EQ(counters()["undelivered_flows"], 1);
}

TEST_F(SystemTest, TheTimeoutAlsoEndsADeliveryThatOutlastsTheWorkload) {
  EXPECT_EQ(sh(R"(timeout -s KILL 20 pvisor run --timeout 1s --limit 5kb/s --allow a.test \
      bash -c 'head -c 500000 /dev/zero >/dev/tcp/a.test/7005')")
                .code,
            124);
}

TEST_F(SystemTest, TheTimeoutHoldsWhileTheLauncherIsStopped) {
  EXPECT_EQ(
      sh(R"(pvisor run --timeout 1s --limit 50kb/s --allow a.test bash -c 'cat /dev/zero >/dev/tcp/a.test/7005' &
    await test -s $WORLD/log/overheard; kill -STOP $!; sleep 6; cp $WORLD/log/overheard then; sleep 1
    cmp then $WORLD/log/overheard; kill -CONT $!; await pvisor status; timeout 9 tail --pid $! -f /dev/null || kill -9 $!
    wait $!; echo $?)")
          .out,
      "124\n");
}

TEST_P(HostDrivers, TheTimeoutEndsTheWorkloadWhileTheLauncherIsStopped) {
  EXPECT_EQ(sh(R"($RUN --timeout 1s sh -c 'touch up; sleep 5; touch late' &
    await test -e up; kill -STOP $!; sleep 5.5; kill -CONT $!; wait $!; echo $?; ls)")
                .out,
            "124\nup\n");
}

TEST_F(SystemTest, ASignalThatKillsTheWorkloadAlsoEndsASlowDelivery) {
  EXPECT_EQ(sh(R"(timeout --foreground --preserve-status -k 15 1 pvisor run --limit 50kb/s --allow a.test \
      bash -c 'exec cat /dev/zero >/dev/tcp/a.test/7005')")
                .code,
            143);
}

class StoppedEngineTest : public SystemTest {
 protected:
  /// The exit code of a run, with `flags`, whose engine is stopped before `then` is done to it.
  std::string exit_code(const std::string& flags, const std::string& then) {
    return sh("rm -f up; set -m; pvisor " + flags + R"( & run=$!; await test -e up; stopped=$(engine $run)
      kill -STOP $daemon $stopped; )" +
              then + R"(
      timeout 15 tail --pid $run -f /dev/null || kill -9 $run; wait $run; echo $?; kill -9 $daemon $stopped)")
        .out;
  }
  static constexpr auto workload = " sh -c 'touch up; exec sleep 100'";
};

TEST_F(StoppedEngineTest, ASignalEndsTheRun) {
  preamble_ = "start_daemon;";
  EXPECT_EQ(exit_code(std::string("run") + workload, "kill -INT $run"), "130\n");
  EXPECT_EQ(exit_code(std::string("run") + workload, "kill -HUP $run"), "129\n");
  EXPECT_THAT(record()["error"], HasSubstr("does not answer"));
}

TEST_F(StoppedEngineTest, ASignalEndsARunWithAPrivateEngine) {
  EXPECT_EQ(exit_code(std::string("run") + workload, "kill -TERM $run"), "143\n");
}

TEST_F(StoppedEngineTest, TheTimeoutEndsTheRun) {
  preamble_ = "start_daemon;";
  EXPECT_EQ(exit_code(std::string("run --timeout 1s") + workload, "true"), "124\n");
}

TEST_F(StoppedEngineTest, ASignalEndsAnAttachedRun) {
  EXPECT_EQ(exit_code("attach --socket up", "kill -TERM $run"), "143\n");
}

TEST_P(HostDrivers, EndsOnItsTimeoutWhileItsInitIsStopped) {
  EXPECT_EQ(sh(R"(timeout -s KILL 15 $RUN --timeout 1s sh -c 'touch up; exec sleep 100' &
    await test -e up; kill -STOP $(pgrep -n -x sandbox-init); wait $!)")
                .code,
            124);
}

TEST_P(EveryDriver, EndsOnASignalWhileNobodyReadsItsOutput) {
  EXPECT_EQ(
      sh(R"(mkfifo unread; exec 8<>unread; $RUN sh -c 'touch up; exec yes' >unread 8>&- & await test -e up
    sleep 1; kill $!; timeout 15 tail --pid $! -f /dev/null || kill -9 $!; wait $!)")
          .code,
      143);
}

TEST_F(SystemTest, TheTimeoutEndsARunWhosePcapNobodyReads) {
  EXPECT_EQ(sh(R"(mkfifo unread; exec 8<>unread
    timeout -s KILL 15 pvisor run --timeout 1s --pcap unread --allow a.test probe rate a.test 1 100 8>&-)")
                .code,
            124);
}

}  // namespace pvisor
