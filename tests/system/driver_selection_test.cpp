#include "fixture.hpp"

namespace pvisor {

/// Hosts that lack something which the namespace driver needs.
class DriverSelectionTest : public SystemTest {
 protected:
  /// Each goes before a command. Only root can use the first, which ends by becoming the ordinary user.
  const std::string without_tun_ =
      R"(unshare -m sh -c 'mount --bind $WORLD/etc/hosts /dev/net/tun; exec $0 "$@"' $(user_prefix) )";
  const std::string without_namespaces_ =
      R"(unshare -Ur sh -c 'echo 0 >/proc/sys/user/max_user_namespaces; exec $0 "$@"' )";

  void expect_falls_to_the_broker(const std::string& host, const std::string& reason) {
    const Outcome outcome =
        sh(host + " pvisor run --quiet --allow a.test curl -s a.test/hello 11.77.0.66", world::As::root);
    EXPECT_EQ(outcome.out, "hello\n") << outcome.err;
    EXPECT_THAT(outcome.err, MatchesRegex("pvisor: enforcing with the seccomp broker[^\n]*\n"));
    const Json run = Json::parse(as_root("pvisor status --json"));
    EXPECT_EQ(run["network_interception"]["driver"], "linux-seccomp-notify");
    EXPECT_EQ(run["network_interception"]["own_state"], true);
    EXPECT_THAT(run["degradations"][0]["reason"], HasSubstr(reason));
    EXPECT_EQ(canary_packets(), 0);
  }

  Outcome run_with_no_driver(const std::string& arguments) {
    return sh("PVISOR_DRIVER=netns " + without_namespaces_ + "pvisor run " + arguments);
  }
};

TEST_F(DriverSelectionTest, FallsToTheBrokerWithoutTunAndRecordsWhy) {
  expect_falls_to_the_broker(without_tun_, "tun");
}

TEST_F(DriverSelectionTest, FallsToTheBrokerWithoutUserNamespacesAndRecordsWhy) {
  expect_falls_to_the_broker("as_user " + without_namespaces_, "max_user_namespaces");
}

TEST_F(DriverSelectionTest, FallsToTheBrokerWithoutNetworkNamespacesAndRecordsWhy) {
  expect_falls_to_the_broker(
      R"(as_user unshare -Ur sh -c 'echo 0 >/proc/sys/user/max_net_namespaces; exec $0 "$@"' )",
      "make namespaces");
}

TEST_F(DriverSelectionTest, FallsToTheBrokerUnderDockersSeccompProfileAndRecordsWhy) {
  expect_falls_to_the_broker("like-docker", "make namespaces");
}

TEST_F(DriverSelectionTest, TheBrokerRefusesWhatItCannotDo) {
  for (const std::string flags : {"--files open --protect .", "--files open --hide /etc/hosts", "--pcap x"}) {
    SCOPED_TRACE(flags);
    const Outcome outcome = sh("PVISOR_DRIVER=seccomp pvisor run " + flags + " echo started");
    EXPECT_EQ(outcome.code, 125);
    EXPECT_EQ(outcome.out, "");
  }
}

TEST_F(DriverSelectionTest, WithNoDriverItStartsNothingAndGivesTheRemedy) {
  const Outcome outcome = run_with_no_driver("echo started");
  EXPECT_EQ(outcome.code, 125);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, HasSubstr("sysctl user.max_user_namespaces"));
}

TEST_F(DriverSelectionTest, WithNoDriverItObservesOnRequestAndSaysSo) {
  const Outcome outcome = run_with_no_driver("--observe --allow a.test curl -s a.test/hello");
  EXPECT_EQ(outcome.out, "hello\n");
  EXPECT_THAT(outcome.err, HasSubstr("not enforcing"));
  EXPECT_EQ(record()["network_interception"]["mode"], "observe");
  EXPECT_EQ(record()["degradations"].size(), 1U);
}

TEST_F(DriverSelectionTest, EachOfYamasLevelsWorksOrGivesTheRemedy) {
  const Results shown = results_as_root(R"(chmod -R a+rwX .
    PREFIX=$(user_prefix) pvisor run --quiet --allow a.test --vm try_yama_levels.sh)");
  for (const char* works : {"netns at 1", "seccomp at 1", "netns at 2"})
    EXPECT_EQ(shown[works], "hello\n") << works;
  EXPECT_THAT(shown["seccomp at 2"], HasSubstr("sysctl kernel.yama.ptrace_scope=1"));
  for (const char* fails : {"netns at 3", "seccomp at 3", "doctor"})
    EXPECT_THAT(shown[fails], AllOf(HasSubstr("ptrace_scope is 3"), HasSubstr("/etc/sysctl.d"))) << fails;
}

TEST_F(DriverSelectionTest, DoctorNamesWhatFailsAndTheRemedy) {
  const Json report = Json::parse(as_root(without_tun_ + "pvisor doctor --json"));
  EXPECT_EQ(report["can_enforce"], true);
  EXPECT_EQ(report["checks"][0]["works"], false);
  EXPECT_THAT(report["checks"][0]["remedy"], HasSubstr("chmod 666 /dev/net/tun"));
  EXPECT_EQ(report["checks"][1]["works"], true);
}

}  // namespace pvisor
