#include "fixture.hpp"

namespace pvisor {

class SharedDaemonTest : public SystemTest {
 protected:
  /// What a run with an open flow prints, if `trouble` strikes a second run of the same daemon meanwhile.
  std::string neighbour_after(const std::string& trouble) {
    return sh(R"(start_daemon
      pvisor run --timeout 30s --allow a.test bash -c 'exec 3<>/dev/tcp/a.test/7000; touch first
        until test -e go; do sleep 0.05; done; echo unharmed >&3; head -n1 <&3' & neighbour=$!; await test -e first
      pvisor run --allow a.test --allow '*.a.test' sh -c 'touch second; until test -e hurt; do sleep 0.05; done; probe junk_names 20000' \
        >/dev/null 2>victim.err & victim=$!; await test -e second
      )" + trouble +
              R"(
      touch go; wait $neighbour)")
        .out;
  }
};

TEST_F(SharedDaemonTest, AFailedAllocationEndsOnlyItsOwnRun) {
  EXPECT_EQ(neighbour_after("prlimit --pid $(engine) --as=1; touch hurt; wait $victim; echo $?"),
            "125\nunharmed\n");
  EXPECT_THAT(out("cat victim.err"), HasSubstr("ran out of memory"));
}

TEST_F(SharedDaemonTest, ACrashEndsOnlyItsOwnRun) {
  EXPECT_EQ(neighbour_after("kill -SEGV $(engine); wait $victim; echo $?"), "125\nunharmed\n");
}

TEST_F(SharedDaemonTest, AStallDelaysOnlyItsOwnRun) {
  EXPECT_EQ(neighbour_after("kill -STOP $(engine)"), "unharmed\n");
}

}  // namespace pvisor
