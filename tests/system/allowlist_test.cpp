#include "fixture.hpp"

namespace pvisor {

/// A config file whose one rule is for a.test:443.
class OneRuleTest : public DriverTest {
 protected:
  void expect_only_the_named_host_is_reached(const std::string& run) {
    out(R"(printf '[[overlaynet.rules]]\nhost = "a.test"\nports = [443]\n' >pvisor.toml)");
    const Results fetched(expect_contained(run + " --config pvisor.toml",
                                           "fetch_hello.sh a.test canary.test 11.77.0.66 a.test:8443"));
    EXPECT_EQ(fetched["a.test"], "hello\nexit 0\n");
    EXPECT_EQ(fetched["canary.test"], "exit 6\n") << "another name must not resolve";
    EXPECT_EQ(fetched["11.77.0.66"], "exit 7\n") << "a bare address must be refused";
    EXPECT_EQ(fetched["a.test:8443"], "exit 7\n") << "another port must be refused";
  }

  void expect_the_record_agrees(const std::string& engine) {
    const Json run = record();
    EXPECT_EQ(run["engine"], engine);
    EXPECT_EQ(run["state"], "completed");
    const Json& counts = run["network_interception_metrics"];
    EXPECT_EQ(counts["policy_allowed"], 1);
    EXPECT_EQ(counts["policy_denied"], 3);
    EXPECT_EQ(counts["tcp_flows_opened"], 1);
    EXPECT_EQ(counts["active_tcp_flows"], 0);

    const std::map<std::string, std::string> drivers{
        {"netns", "linux-netns"}, {"seccomp", "linux-seccomp-notify"}, {"vm", "vm-lwip"}};
    const std::string status = out("pvisor status");
    EXPECT_THAT(status, HasSubstr(drivers.at(GetParam()) + ": enforce, non-bypassable"));
    EXPECT_THAT(status, HasSubstr("1 allowed, 3 denied"));
    EXPECT_THAT(status, HasSubstr("port-not-allowed"));
  }
};

INSTANTIATE_TEST_SUITE_P(Conformance, OneRuleTest, testing::Values("netns", "seccomp", "vm"), driver_name);

TEST_P(OneRuleTest, ReachesTheNamedHostAndNothingElseWithoutADaemon) {
  expect_only_the_named_host_is_reached("$RUN");
  expect_the_record_agrees("private");
}

TEST_P(OneRuleTest, ReachesTheNamedHostAndNothingElseThroughADaemon) {
  expect_only_the_named_host_is_reached("start_daemon; $RUN");
  expect_the_record_agrees("shared");
}

TEST_P(EveryDriver, HoldsForEveryKindOfProgram) {
  const Results fetched(
      expect_contained("$RUN --allow a.test:80 --allow a.test:443",
                       "fetch_with_every_program.sh a.test canary.test 11.77.0.66 a.test:8443"));
  for (const std::string program : {"python", "node", "go", "musl", "grandchild"}) {
    SCOPED_TRACE(program);
    EXPECT_EQ(fetched[program + " a.test"], "hello\n");
    EXPECT_EQ(fetched[program + " canary.test"], "no\n");
    EXPECT_EQ(fetched[program + " 11.77.0.66"], "no\n");
    EXPECT_EQ(fetched[program + " a.test:8443"], "no\n");
  }
  EXPECT_EQ(counters()["policy_allowed"], 5);
}

/// The canary, by address and by name.
constexpr auto fetch_from_canary = "curl -s 11.77.0.66/hello canary.test/hello";

TEST_P(HostDrivers, LeavesTheCanarySilentWhenNothingIsAllowed) {
  out("touch empty.toml");
  for (const std::string flags : {"", "--config empty.toml", "--deny-all"}) {
    SCOPED_TRACE("flags: " + flags);
    EXPECT_EQ(expect_contained("$RUN " + flags, fetch_from_canary).out, "");
  }
}

TEST_P(HostDrivers, HasNoNetworkWithOverlaynetOffWhateverThePolicy) {
  EXPECT_EQ(expect_contained("$RUN --overlaynet off --policy internet", fetch_from_canary).out, "");
  EXPECT_EQ(record()["network_interception"]["driver"], "none");
}

TEST_P(HostDrivers, StartsNothingAfterATypoInTheConfig) {
  out(R"(printf '[overlaynet]\npolcy = "deny"\n' >typo.toml)");
  EXPECT_EQ(sh("$RUN --config typo.toml curl 11.77.0.66").code, 125);
  EXPECT_EQ(canary_packets(), 0);
}

TEST_P(EveryDriver, ShowsDeniedAndClosedPortsAsClosed) {
  const Results shown = results(R"($RUN --allow a.test:9 --allow a.test:7000 sh -c '
    echo @@ open; nc -zv -w 20 a.test 7000 2>&1
    echo @@ closed; nc -zv -w 20 a.test 9 2>&1
    echo @@ denied; nc -zv -w 20 a.test 80 2>&1
    echo @@ peer is the address dialled; probe peer a.test')");
  const auto refused = AllOf(HasLines(1, HasSubstr("refused")), Not(HasSubstr("succeeded")));
  EXPECT_THAT(shown["open"], AllOf(HasLines(1, HasSubstr("succeeded")), Not(HasSubstr("refused"))));
  EXPECT_THAT(shown["closed"], refused);
  EXPECT_THAT(shown["denied"], refused);
  EXPECT_EQ(shown["peer is the address dialled"], "True\n");
  EXPECT_EQ(counters()["failures"], 1);
  EXPECT_EQ(counters()["policy_denied"], 1);
}

TEST_P(EveryDriver, CarriesUdpOnlyByRule) {
  const Results shown(sh(R"($RUN --allow a.test:7000/udp --allow b.test sh -c '
    echo @@ UDP with a UDP rule; probe datagram a.test
    echo @@ UDP with a TCP rule; probe datagram b.test
    echo @@ TCP with a UDP rule; probe echo a.test')"));
  EXPECT_EQ(shown["UDP with a UDP rule"], "ping\n");
  EXPECT_EQ(shown["UDP with a TCP rule"], under_broker() ? "ECONNRESET\n" : "ECONNREFUSED\n");
  EXPECT_EQ(shown["TCP with a UDP rule"], "ECONNREFUSED\n");
  EXPECT_EQ(counters()["udp_sessions_opened"], 1);
}

TEST_P(HostDrivers, NeedsAnOptInForAPrivateAddress) {
  EXPECT_EQ(sh("$RUN --allow lan.test probe echo lan.test").out, "ECONNREFUSED\n");
  EXPECT_EQ(sh("$RUN --allow-private lan.test probe echo lan.test").out, "ping\n");
}

TEST_F(SystemTest, ANewAddressOfTheHostIsPrivateAtOnce) {
  const Results shown = results_as_root(R"(
    as_user pvisor run --quiet --policy internet connect_around_a_change.sh 11.77.0.2 &
    await test -e up; ip address add 11.77.0.2/24 dev world; sleep 0.1; touch changed; wait $!
    ip address del 11.77.0.2/24 dev world)");
  EXPECT_EQ(shown["a.test before"], "ping\n");
  EXPECT_EQ(shown["the new address"], "ECONNREFUSED\n");
  EXPECT_EQ(shown["a.test after"], "ping\n");
  EXPECT_THAT(as_root("pvisor logs --denied"), HasLines(1, HasSubstr("private-address")));
}

TEST_F(SystemTest, PolicyFilesOnlyNarrowAndAreNamedWhenTheyDo) {
  as_root(R"(mkdir /etc/pvisor
    printf '[network]\ndefault_action = "allow"\ndeny = ["b.test"]\n' >/etc/pvisor/policy.toml)");
  out(R"(git init -q; mkdir -p .pvisor deep/er
    printf '[network]\nallow = ["a.test", "b.test", "canary.test"]\n' >.pvisor/policy.toml)");
  const Results shown =
      results(R"(cd deep/er; pvisor run --quiet --allow a.test --allow b.test --allow v6.test \
    sh -c 'for name in a b v6 canary; do echo @@ $name.test; probe echo $name.test; done; true')");
  EXPECT_EQ(shown["a.test"], "ping\n");
  EXPECT_EQ(shown["b.test"], "unknown\n") << "the system's file denies it";
  EXPECT_EQ(shown["v6.test"], "unknown\n") << "the project's file doesn't allow it";
  EXPECT_EQ(shown["canary.test"], "unknown\n") << "only the project's file allows it";

  const std::string denials = out("pvisor logs --denied");
  EXPECT_THAT(denials, HasSubstr("(/etc/pvisor/policy.toml:3)"));
  EXPECT_THAT(denials, HasSubstr("work/.pvisor/policy.toml]"));
  EXPECT_THAT(sh("pvisor policy check --policy internet v6.test:80").out,
              HasSubstr("work/.pvisor/policy.toml"));
}

TEST_F(SystemTest, SaysHowToFixAProjectPolicyThatOthersCanWrite) {
  out(R"(git init -q; mkdir .pvisor; printf '[network]\nallow = ["a.test"]\n' >.pvisor/policy.toml)");
  EXPECT_THAT(sh("chmod o+w .pvisor/policy.toml; pvisor run true").err, HasSubstr("chmod go-w"));
}

}  // namespace pvisor
