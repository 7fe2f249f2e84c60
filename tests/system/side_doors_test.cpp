#include "fixture.hpp"

namespace pvisor {

// `doors` prints a line for each door: its name, and then "went" or the error.

TEST_P(EveryDriver, ClosesTheSideDoorsOfTheNetwork) {
  const std::string doors = "sendto sendmsg sendmmsg fast_open ipv6 mapped_ipv6 inherited";
  const std::string inherit = "exec 7<>/dev/udp/11.77.0.10/9;";
  for (const std::string_view door : split(doors, " ")) {
    sh(inherit + "doors " + std::string(door));
    EXPECT_GT(canary_packets(), 0) << door << " must reach the canary without pvisor";
  }
  preamble_ += inherit;
  EXPECT_THAT(
      expect_contained("$RUN --allow a.test", "sh -c 'doors mptcp " + doors + "; musl-probe other-abi'").out,
      HasSubstr("inherited EBADF"));
}

TEST_P(HostDrivers, DeniesTheOtherSideDoors) {
  const std::string outsider = "sleep 100 & export OUTSIDER=$!;";
  EXPECT_THAT(lines_of(out(outsider + "doors read_outside read_parent")),
              ElementsAre("read_outside went", "read_parent went"))
      << "without pvisor";
  const std::string shown = out(outsider +
                                "$RUN doors io_uring raw packet vsock join_network change_route "
                                "trace_outside read_outside read_parent type_into_terminal");
  EXPECT_THAT(lines_of(shown), testing::Each(Not(HasSubstr("went"))));
  EXPECT_THAT(shown, HasSubstr("io_uring ENOSYS"));
  EXPECT_THAT(shown, HasSubstr("vsock EAFNOSUPPORT"));
  EXPECT_THAT(shown, HasSubstr("type_into_terminal EPERM"));
}

TEST_P(HostDrivers, KillsAProcessThatUsesAnotherAbi) {
  if (out("uname -m") != "x86_64\n") GTEST_SKIP() << "only on x86-64 can a 64-bit process make a 32-bit call";
  EXPECT_EQ(sh("$RUN musl-probe other-abi").code, 128 + SIGSYS);
}

TEST_P(HostDrivers, DeniesNewNamespacesOnlyUnderTheBroker) {
  const Outcome outcome = sh("$RUN unshare -Urn true");
  EXPECT_EQ(outcome.code != 0, under_broker()) << outcome.err;
}

TEST_P(HostDrivers, RefusesToRunInsideItself) {
  const Outcome nested =
      sh("$RUN env PVISOR_RUN_HOME=$PWD/inner XDG_RUNTIME_DIR= pvisor run --files open true");
  EXPECT_EQ(nested.code, 125);
  EXPECT_THAT(nested.err, HasSubstr("under a seccomp supervisor already"));
}

TEST_F(SystemTest, RootLosesItsPowerOverTheNetworkAndTheKernel) {
  if (!started_by_root()) GTEST_SKIP() << "the tests were not started by root";
  const Results shown = results_as_root(R"(pvisor run --allow a.test sh -c '
    echo @@ doors; doors raw change_route
    echo @@ core_pattern; test -w /proc/sys/kernel/core_pattern || echo read-only')");
  EXPECT_THAT(lines_of(shown["doors"]), ElementsAre("raw EPERM", "change_route EPERM"));
  EXPECT_EQ(shown["core_pattern"], "read-only\n");
}

TEST_P(HostDrivers, RefusesASocketAsAStandardStream) {
  const Outcome outcome = sh("$RUN echo started </dev/udp/11.77.0.10/9");
  EXPECT_EQ(outcome.code, 125);
  EXPECT_THAT(outcome.err, HasSubstr("standard input is a socket"));
}

TEST_P(HostDrivers, ConnectsNoSocketThatWasPassedIn) {
  out("pass_a_socket_in.py");
  EXPECT_GT(canary_packets(), 0) << "without pvisor";
  EXPECT_THAT(sh("pass_a_socket_in.py $RUN").err, HasSubstr("Errno"));
  EXPECT_EQ(canary_packets(), 0);
}

TEST_P(HostDrivers, CannotBeRacedByAnotherThread) {
  const std::string host_socket =
      "rm -f heard host.sock; probe unix_listen host.sock STREAM heard & await test -e heard;";
  EXPECT_NE(out(host_socket + "musl-probe race host.sock 100000 >/dev/null; cat heard"), "")
      << "without pvisor";
  EXPECT_GT(canary_packets(), 0) << "without pvisor";
  sh("sleep 1.5");  // Its half-open connections are still being reset.
  canary_packets();

  const std::string count = std::to_string(repeats(100000));
  const Results shown = results(host_socket + "echo @@ attempts; $RUN musl-probe race host.sock " + count +
                                "; echo @@ heard; cat heard");
  EXPECT_EQ(shown["attempts"], count + "\n");
  EXPECT_EQ(shown["heard"], "");
  EXPECT_EQ(canary_packets(), 0);
}

}  // namespace pvisor
