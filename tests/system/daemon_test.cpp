#include "fixture.hpp"

namespace pvisor {

TEST_F(SystemTest, AHundredRunsWithTheSamePortEachGetTheirOwnVerdict) {
  const Results shown = results("source run_a_hundred_at_once.sh");
  EXPECT_THAT(lines_of(shown["verdicts"]), SizeIs(100));
  EXPECT_THAT(shown["verdicts"], HasLines(50, testing::Eq("a:hello"))) << "the runs that allow a.test";
  EXPECT_THAT(shown["verdicts"], HasLines(50, testing::Eq("b:"))) << "the runs that don't";
  EXPECT_THAT(shown["metrics"], HasLines(1, testing::Eq("pvisor_live_runs 100")));
  EXPECT_THAT(shown["engines"], HasLines(101, HasSubstr(R"("shared")")));
  const int idle_kilobytes = std::stoi(shown["KiB for each idle run"]);
  EXPECT_LT(idle_kilobytes, 1024);
  std::cout << "an idle run costs " << idle_kilobytes << " KiB\n";
}

TEST_F(SystemTest, TheDaemonsOwnEnvironmentCountsForNothing) {
  EXPECT_EQ(out(R"(HTTPS_PROXY=http://11.77.0.66:80 start_daemon
                   pvisor run --allow a.test curl -s https://a.test/hello)"),
            "hello\n");
  EXPECT_EQ(record()["engine"], "shared");
  EXPECT_THAT(out("cat ~/daemon.log"), HasLines(1, HasSubstr("allowed connect a.test:443")));
  EXPECT_EQ(canary_packets(), 0);
}

TEST_F(SystemTest, ADaemonOfAnotherVersionIsNotUsed) {
  const Outcome outcome = sh(R"(mkdir $XDG_RUNTIME_DIR/pvisor; socket=$XDG_RUNTIME_DIR/pvisor/control.sock
    printf '\0\0\0\x1e\0\0{"version":"9.9","network":""}' | nc -lU $socket >/dev/null & await test -S $socket
    pvisor run true)");
  EXPECT_THAT(outcome.err, HasSubstr("pvisord is version 9.9 and pvisor is " PVISOR_VERSION));
  EXPECT_EQ(record()["engine"], "private");
}

TEST_F(SystemTest, ADaemonOnAnotherNetworkIsNotUsed) {
  out("unshare -Un --map-current-user pvisord 2>log & await grep -q ready log; pvisor run true");
  EXPECT_EQ(record()["engine"], "private");
}

TEST_F(SystemTest, TheDaemonServesOnlyItsOwnUser) {
  if (!started_by_root()) GTEST_SKIP() << "the tests were not started by root";
  const Results greeting = results_as_root(R"(as_user pvisord 2>log & await grep -q ready log
    socket=$XDG_RUNTIME_DIR/pvisor/control.sock
    echo @@ to root; nc -NU $socket </dev/null || true
    echo @@ to its user; as_user nc -NU $socket </dev/null)");
  EXPECT_EQ(greeting["to root"], "");
  EXPECT_THAT(greeting["to its user"], HasLines(1, HasSubstr("version")));
}

TEST_F(SystemTest, StoppingTheDaemonFinishesTheRecords) {
  const Outcome outcome = sh(R"(start_daemon; pvisor run --allow a.test probe hold a.test >/dev/null & run=$!
    await test -e open; kill $daemon
    wait $daemon; echo "@@ daemon = $?"
    wait $run; echo "@@ run = $?")");
  const Results exit_code(outcome);
  EXPECT_EQ(exit_code["daemon"], "0\n");
  EXPECT_EQ(exit_code["run"], "125\n");
  EXPECT_THAT(outcome.err, HasSubstr("pvisord was stopped"));
  EXPECT_EQ(record()["state"], "interrupted");
  EXPECT_THAT(out("pvisor logs"), HasSubstr("close   a.test:7000"));
}

TEST_P(HostDrivers, FailsClosedWhicheverProcessIsKilledAndWhen) {
  out(R"(echo 'for i in $(seq 500); do curl -s -m 1 11.77.0.66; sleep 0.01; done &
               curl -s -o /dev/null a.test:8080/zeros/$1; touch ended' >stubborn)");
  for (const std::string victim : {"$daemon", "$run", "$(pgrep -P $run -x sandbox-init)"}) {
    for (const std::string moment :
         {"true", "sleep 0.005", "await pgrep -x curl; sleep 0.3", "await test -e ended"}) {
      SCOPED_TRACE("killing " + victim + " after: " + moment);
      const std::string size = moment.ends_with("ended") ? "1" : "900000000000";
      const Outcome next_run = sh("rm -f ended; start_daemon; $RUN --timeout 2 --allow a.test sh stubborn " +
                                  size + " & run=$!; " + moment + "; kill -9 " + victim + R"(; wait $run
        workload_is_gone() { ! pgrep -f '^sh stubborn'; }; await workload_is_gone
        $RUN --allow a.test probe echo a.test)");
      EXPECT_EQ(next_run.out, "ping\n") << next_run.err;
      EXPECT_EQ(canary_packets(), 0);
    }
  }
  const Outcome list = sh("pvisor list");
  EXPECT_EQ(list.err, "") << "a kill must damage no record";
  EXPECT_THAT(list.out, HasSubstr("interrupted"));
  EXPECT_THAT(list.out, Not(HasSubstr("running")));
}

TEST_F(SystemTest, RunningOutOfEpollWatchesOnlySlowsFlows) {
  EXPECT_EQ(out(R"(strace -f -o calls -e epoll_ctl refuse_epoll_watches.py pvisord 2>log &
                   await grep -q ready log; pvisor run --allow a.test probe download a.test 3000000)"),
            "intact\n");
  EXPECT_EQ(record()["engine"], "shared");
  EXPECT_THAT(lines_of(out("cat calls")), testing::Contains(ContainsRegex("CTL_ADD.*ENOSPC")))
      << "no watch was refused, so the test proves nothing";
}

TEST_F(SystemTest, RunningOutOfDescriptorsEndsOnlyTheFlowsThatNeedOne) {
  const Results shown = results(R"(start_daemon; prlimit --pid $daemon --nofile=60:60
    pvisor run --allow a.test sh -c '
      echo @@ too many flows; probe hold a.test 100; sleep 0.5
      echo @@ a later flow; probe echo a.test')");
  EXPECT_EQ(shown["too many flows"], "ECONNREFUSED\n");
  EXPECT_EQ(shown["a later flow"], "ping\n");
  EXPECT_THAT(out("pvisor logs"), HasLines(1, HasSubstr("Too many open files")));
}

TEST_F(SystemTest, AFloodingGuestDisturbsNoOtherRun) {
  const Results shown = results("source download_beside_a_flood.sh");
  EXPECT_EQ(shown["download"], "intact\n");
  EXPECT_THAT(shown["record of the flood"], HasSubstr(R"("flow-limit")"));
  EXPECT_THAT(shown["record of the flood"], HasLines(1, ContainsRegex(R"("unsupported_packets": [1-9])")));
  const int peak_kilobytes = std::stoi(shown["peak KiB"]);
  EXPECT_LT(peak_kilobytes, 256 * 1024);
  std::cout << "the daemon's peak was " << peak_kilobytes / 1024 << " MiB\n";
}

TEST_F(SystemTest, TheEngineIsConfinedAndNeedsNoOtherCall) {
  const Results shown = results("source trace_the_engine.sh");
  EXPECT_THAT(shown["process status"], HasSubstr("\nNoNewPrivs:\t1\n"));
  EXPECT_THAT(shown["process status"], HasSubstr("\nSeccomp:\t2\n"));
  EXPECT_EQ(shown["TCP"], "ping\n");
  EXPECT_EQ(shown["UDP"], "ping\n");
  EXPECT_EQ(shown["TLS"], "hello\n");
  // libc asks for these two only to choose a buffer's size.
  const auto harmless = testing::AnyOf(HasSubstr("fstat"), HasSubstr("sysinfo"));
  EXPECT_THAT(lines_of(shown["failed calls"]),
              testing::Each(testing::AnyOf(Not(HasSubstr("ENOSYS")), harmless)));
}

}  // namespace pvisor
