#include "fixture.hpp"

namespace pvisor {

TEST_F(SystemTest, LogsPrintsWhatIsAroundADamagedLine) {
  const Outcome outcome =
      sh(R"(pvisor run --quiet sh -c 'for name in a b c; do probe echo $name.test; done' >/dev/null
    sed -i '2s/.\{20\}$//' ~/.local/state/pvisor/runs/*/events.jsonl; pvisor logs)");
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("a.test"), Not(HasSubstr("b.test")), HasSubstr("c.test")));
  EXPECT_THAT(outcome.err, HasSubstr("events.jsonl:2: "));
  EXPECT_EQ(outcome.code, 0);
}

TEST_F(SystemTest, LogsSaysThatTheLastLineWasCutShort) {
  const Outcome outcome = sh(R"(pvisor run --quiet sh -c 'probe echo a.test; probe echo b.test' >/dev/null
    truncate -s -20 ~/.local/state/pvisor/runs/*/events.jsonl; pvisor logs)");
  EXPECT_THAT(outcome.out, HasSubstr("a.test"));
  EXPECT_THAT(outcome.err, HasSubstr("events.jsonl:2: "));
}

TEST_F(SystemTest, OneDamagedRecordHidesNoOtherRunsMetrics) {
  const Outcome outcome =
      sh(R"(pvisor run sh -c 'touch one; sleep 100' & await test -e one; sleep 1; kill -STOP $!
    echo junk >$(echo ~/.local/state/pvisor/runs/*/run.json)
    pvisor run --name sound sh -c 'touch two; sleep 100' & await test -e two; pvisor metrics)");
  EXPECT_THAT(outcome.out, HasSubstr("name=\"sound\""));
  EXPECT_THAT(outcome.err, HasSubstr("run.json"));
}

TEST_F(SystemTest, PruneSparesARunThatIsStarting) {
  // The delay holds the launcher between making its folder and locking it.
  const Outcome outcome = sh(R"(pvisor run true; pvisor prune --all >/dev/null
    strace -o /dev/null -e trace=flock -e inject=flock:delay_enter=1s:when=1 pvisor run --name spared echo ran &
    has_folder() { ls ~/.local/state/pvisor/runs/2*; }
    await has_folder; sleep 0.2; pvisor prune --all >/dev/null; wait $!; field name)");
  EXPECT_EQ(outcome.out, "ran\nspared\n") << outcome.err;
}

class FullDiskTest : public SystemTest {
 protected:
  /// The record of a run on a small disk.
  Json record_after(const std::string& workload) {
    return Json::parse(
        sh(R"(mkdir disk; mount -t tmpfs -o size=512k,mode=777 disk disk; trap 'umount disk' EXIT
      export PVISOR_RUN_HOME=$PWD/disk/runs; as_user pvisor run --allow a.test --allow "*.a.test" sh -c )" +
               shell_quote(workload) + " >/dev/null; pvisor status --json",
           world::As::root)
            .out);
  }
};

TEST_F(FullDiskTest, AShortRunsEndIsRecorded) {
  const Json run = record_after("getent ahosts b.test; cat /dev/zero >disk/filler; exit 3");
  EXPECT_EQ(run["state"], "failed");
  EXPECT_EQ(run["exit_code"], 3);
  EXPECT_EQ(run["network_interception_metrics"]["policy_denied"], 1);
}

TEST_F(FullDiskTest, TheTotalsAreKeptWhereTheTargetsHaveNoRoom) {
  const Json run = record_after("cat /dev/zero >disk/filler; probe junk_names 1000; exit 3");
  EXPECT_EQ(run["exit_code"], 3);
  EXPECT_GE(run["network_interception_metrics"]["policy_denied"], 1000);
  EXPECT_GT(run["network_interception_metrics"]["targets_dropped"], 0);
}

TEST_F(SystemTest, ARunWithNoRecordedEndSaysThatItsCountsAreNotFinal) {
  sh("pvisor run sh -c 'touch up; sleep 100' & await test -e up; kill -9 $!; wait");
  EXPECT_THAT(out("pvisor status"),
              AllOf(HasSubstr("how the run ended is unknown"), HasSubstr("at least 0 allowed")));
  EXPECT_THAT(out("pvisor list"), HasSubstr(" 0+ "));
}

}  // namespace pvisor
