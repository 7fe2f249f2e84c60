#include "fixture.hpp"

namespace pvisor {

TEST_F(SystemTest, PolicyCheckGivesTheRuleAndTheUsableAddressesAndSendsNothing) {
  const Outcome outcome = sh(R"(pvisor policy check --allow a.test:443 a.test:443 \
    --resolves-to 127.0.0.1 --resolves-to 11.77.0.10 --json)");
  EXPECT_EQ(outcome.code, 0);
  EXPECT_EQ(Json::parse(outcome.out), Json::parse(R"j(
    {"allowed": true, "reason": null, "rule": "a.test:443 (--allow)", "addresses": ["11.77.0.10"],
     "remedy": null})j"));
  EXPECT_EQ(dns_log(), "");
}

TEST_F(SystemTest, PolicyCheckDeniesTheHostsOwnAddressAndSendsNothing) {
  const Outcome outcome = sh("pvisor policy check --policy internet 11.77.0.1:80");
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(outcome.out, HasSubstr("private-address"));
  EXPECT_EQ(dns_log(), "");
}

TEST_F(SystemTest, PolicyCheckJudgesTheNameThatAFlowClaims) {
  const std::string check = "pvisor policy check --allow 11.77.0.0/24 --deny b.test 11.77.0.10:443 --claims ";
  EXPECT_EQ(sh(check + "a.test").code, 0);
  EXPECT_THAT(sh(check + "b.test").out, StartsWith("denied"));
}

TEST_F(SystemTest, ADenyRuleForTunnelsCoversTheProxysRequests) {
  out(R"(printf '[[overlaynet.deny]]\nhost = "b.test"\ntransports = ["tcp_tunnel"]\n' >run.toml)");
  const std::string run = "pvisor run --config run.toml --overlaynet proxy --policy public curl -sf ";
  EXPECT_EQ(sh(run + "a.test/hello").out, "hello\n");
  EXPECT_EQ(sh(run + "b.test/hello").out, "");
}

TEST_F(SystemTest, SuggestsAPolicyThatReplaysTheRunAndNoMore) {
  const std::string work = R"( sh -c '
    curl -s a.test/hello lan.test/hello 1.a.test/fast 2.a.test/fast 3.a.test/fast 4.a.test/fast
    probe datagram a.test; curl -s 10.77.0.10; true')";
  const std::string first =
      out("pvisor run --policy internet --allow-private lan.test --allow a.test/udp" + work);
  const std::string suggested = out("pvisor policy suggest | tee suggested.toml");
  EXPECT_THAT(suggested, HasSubstr("#   \"10.77.0.10:80\"")) << "a denied target is only a comment";
  EXPECT_THAT(suggested, HasSubstr("# \"*.a.test:80\" would stand for 4")) << "a wildcard is only a comment";
  EXPECT_THAT(suggested, Not(HasSubstr("*.test")));

  EXPECT_EQ(out("pvisor run --config suggested.toml" + work), first) << "the same work must go the same way";
  EXPECT_EQ(
      sh("pvisor run --config suggested.toml curl -s https://a.test/hello b.test/hello 5.a.test/hello").out,
      "")
      << "no other port, host or subdomain may be reached";
}

TEST_F(SystemTest, ListsEveryPreset) {
  EXPECT_THAT(out("pvisor policy presets"), HasLines(22, ContainsRegex("^[a-z]")));
}

TEST_F(SystemTest, TheNpmPresetFollowsTheUsersRegistryAndNotTheProjects) {
  out("echo registry=https://a.test/npm/ >~/.npmrc; echo registry=https://canary.test/ >.npmrc; echo {} "
      ">package.json");
  EXPECT_EQ(trim(out("pvisor policy presets npm | tail -n+2")), "a.test:443");
}

}  // namespace pvisor
