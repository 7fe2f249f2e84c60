#include "fixture.hpp"

namespace pvisor {

class PolicyFileTest : public SystemTest {
 protected:
  static std::string with_policy_file(const std::string& line) {
    return R"(mkdir -p .pvisor; printf '[network]\ndefault_action = "allow"\n%s\n' )" + shell_quote(line) +
           " >.pvisor/policy.toml\n";
  }
  static constexpr auto fetch_by_address = " curl -s --resolve b.test:443:11.77.0.10 https://b.test/hello";
};

TEST_F(PolicyFileTest, AnAddressRuleIsNoWayToANameThatItDenies) {
  for (const std::string run : {"PVISOR_DRIVER=netns pvisor run", "PVISOR_DRIVER=seccomp pvisor run"}) {
    const Outcome outcome =
        sh(with_policy_file(R"(deny = ["b.test"])") + run + " --allow 11.77.0.0/24" + fetch_by_address);
    EXPECT_EQ(outcome.out, "") << run;
    EXPECT_THAT(outcome.err, testing::ContainsRegex("b.test:443 .*name-mismatch by .*policy.toml:3")) << run;
  }
}

TEST_F(PolicyFileTest, NorIsATunnelThroughTheProxy) {
  const Outcome outcome = sh(with_policy_file(R"(deny = ["b.test"])") +
                             "pvisor run --overlaynet proxy --allow 11.77.0.0/24 curl -s --connect-to "
                             "b.test:443:11.77.0.10:443 https://b.test/hello");
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, HasSubstr("name-mismatch"));
}

TEST_F(PolicyFileTest, ADenyFlagAlsoBeatsAnAddressRule) {
  EXPECT_EQ(sh(std::string("pvisor run --allow 11.77.0.0/24 --deny b.test") + fetch_by_address).out, "");
}

TEST_F(PolicyFileTest, AnAddressRuleStillReachesOtherNames) {
  EXPECT_EQ(
      out(with_policy_file(R"(deny = ["c.test"])") + "pvisor run --allow 11.77.0.0/24" + fetch_by_address),
      "hello\n");
}

TEST_F(PolicyFileTest, ARuleThatTheDriverCannotSeeIsAnError) {
  for (const char* line : {R"(deny = [{host = "b.test", transports = ["https"]}])",
                           R"(deny = [{host = "b.test", transports = ["https", "udp"]}])",
                           R"(allow = [{host = "b.test", transports = ["http"]}])"}) {
    const Outcome outcome = sh(with_policy_file(line) + "pvisor run --allow b.test echo started");
    EXPECT_EQ(outcome.code, 125) << line;
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("policy.toml:3"), HasSubstr("use tcp_tunnel"))) << line;
  }
}

TEST_F(PolicyFileTest, DenyingUdpDoesNotStopTheBroker) {
  EXPECT_EQ(
      out(with_policy_file(R"(deny = ["b.test/udp"])") + "PVISOR_DRIVER=seccomp pvisor run echo started"),
      "started\n");
}

TEST_F(PolicyFileTest, ALinkToAFileThatIsMissingStopsTheRun) {
  const Outcome outcome = sh("mkdir .pvisor; ln -s moved .pvisor/policy.toml; pvisor run echo started");
  EXPECT_EQ(outcome.code, 125);
  EXPECT_THAT(outcome.err, HasSubstr("policy.toml is a link to nothing"));
}

TEST_F(PolicyFileTest, AKeyOfTooManyPartsIsRefused) {
  const Outcome outcome = sh(
      "mkdir .pvisor; python3 -c 'print(\"a.\" * 160000 + \"a = 1\")' >.pvisor/policy.toml; pvisor run true");
  EXPECT_EQ(outcome.code, 125);
  EXPECT_THAT(outcome.err, HasSubstr("policy.toml:1: a key has more than 16 parts"));
}

TEST_F(SystemTest, FlagsThatContradictEachOtherAreAnError) {
  for (const std::string flags :
       {"--deny-all --policy public", "--policy public --deny-all",
        "--policy deny --overlaynet-policy internet", "--strict --observe", "--vm --executor host",
        "--overlaynet off --overlaynet auto", "--timeout 1s --timeout 1h",
        "--hide /etc/hosts --writable /etc/hosts", "--protect . --writable $PWD", "--deny-all --ask"}) {
    const Outcome outcome = sh("pvisor run " + flags + " echo started");
    EXPECT_EQ(outcome.code, 125) << flags;
    EXPECT_THAT(outcome.err, HasSubstr("leave out one of them")) << flags;
  }
  EXPECT_EQ(sh("pvisor policy check --deny-all --policy public a.test:80").code, 2);
  EXPECT_EQ(sh("pvisor prune --keep 100 --keep 0").code, 2);
}

TEST_F(SystemTest, AFlagMayRepeatItselfOrReplaceAConfigFilesValue) {
  EXPECT_EQ(out(R"(printf '[overlaynet]\npolicy = "public"\n' >open.toml
    pvisor run --config open.toml --deny-all --policy DENY --quiet --quiet true; field network_policy.policy)"),
            "deny\n");
}

}  // namespace pvisor
