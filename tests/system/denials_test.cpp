#include "fixture.hpp"

namespace pvisor {

TEST_P(HostDrivers, CountsADeniedQueryOfAnyType) {
  for (const std::string type : {"SRV", "TXT", "MX", "AAAA", "HTTPS", "NS", "PTR"}) {
    const Outcome outcome = sh("pvisor run --fail-on-deny --allow a.test dig +short " + type + " b.test");
    EXPECT_EQ(outcome.code, 123) << type;
    EXPECT_THAT(outcome.err, HasSubstr("to allow, add: --allow b.test")) << type;
    EXPECT_THAT(out("pvisor policy suggest"), HasSubstr("#   \"b.test\"")) << type;
  }
}

TEST_P(HostDrivers, DoesNotCountAptsQueryForAnAllowedMirror) {
  const std::string ask = "$RUN --fail-on-deny --allow a.test dig +short SRV _http._tcp.";
  EXPECT_EQ(sh(ask + "a.test").code, 0);
  EXPECT_EQ(sh(ask + "b.test").code, 123);
  EXPECT_THAT(dns_log(), Not(HasSubstr("_http")));
}

TEST_P(HostDrivers, CountsTheQueriesOfOneLookupOnce) {
  sh("$RUN sh -c 'getent ahosts b.test; getent ahosts b.test'");
  EXPECT_EQ(counters()["policy_denied"], 2);
}

TEST_P(HostDrivers, CountsRefusedUdp) {
  sh("$RUN --allow a.test sh -c 'probe datagram a.test; doors sendto'");
  EXPECT_THAT(out("pvisor logs --denied"),
              AllOf(HasSubstr("a.test:7000/udp"), HasSubstr("11.77.0.66:80/udp")));
  EXPECT_EQ(counters()["unforeseen_denials"], 2);
}

TEST_F(SystemTest, CountsAProtocolThatIsNotCarried) {
  EXPECT_EQ(
      sh("pvisor run --fail-on-deny --mtu 1500 bash -c 'head -c 3000 /dev/zero >/dev/udp/11.77.0.10/7000'")
          .code,
      123);
}

TEST_F(SystemTest, CountsAFlowThatALiveRuleCuts) {
  sh("pvisor run --allow a.test probe hold a.test & await test -e open; pvisor deny last a.test; wait");
  EXPECT_EQ(counters()["policy_denied"], 1);
  EXPECT_EQ(counters()["unforeseen_denials"], 0);
}

TEST_F(SystemTest, ADenyRuleForeseesANameInsideAFlow) {
  EXPECT_EQ(
      sh("pvisor run --fail-on-deny --allow a.test --deny b.test sh -c 'curl -H Host:b.test a.test; true'")
          .code,
      0);
}

TEST_F(SystemTest, AllowedLookupsPushNoDenialOutOfTheLog) {
  sh("pvisor run --allow a.test sh -c 'probe allowed_lookups 20100; probe echo b.test'");
  EXPECT_THAT(out("pvisor logs --denied"), HasSubstr("b.test"));
}

TEST_F(SystemTest, AllowedLookupsPushNoDenialOutOfTheDaemonsLog) {
  EXPECT_THAT(
      sh(R"(start_daemon; pvisor run --allow a.test sh -c 'probe allowed_lookups 500; dig b.test' >/dev/null
    grep denied ~/daemon.log)")
          .out,
      HasSubstr("b.test"));
}

TEST_F(SystemTest, AllowedTargetsPushNoDenialOutOfStatus) {
  sh("pvisor run --allow '*.a.test' curl -s 'n[1-40].a.test/fast' b.test");
  EXPECT_THAT(out("pvisor status"), HasSubstr("\nb.test "));
}

TEST_P(HostDrivers, ADenialNamesTheProgramAndItsFolder) {
  const Outcome outcome = sh(R"(mkdir -p node_modules/bad
    pvisor run sh -c 'cd node_modules/bad; curl -s b.test; curl -s 11.77.0.10; true')");
  for (const std::string target : {"b.test", ":80"})
    EXPECT_THAT(outcome.err, HasLines(1, ContainsRegex(target + ".*by curl.*node_modules/bad")));
  EXPECT_THAT(out("pvisor status"), HasLines(2, ContainsRegex("by curl.*node_modules/bad")));
}

}  // namespace pvisor
