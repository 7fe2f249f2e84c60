#include "fixture.hpp"

namespace pvisor {

TEST_P(EveryDriver, ResolvesWithEdnsOverTcpAndFromTheHostsFile) {
  const Results answer =
      results("$RUN --allow a.test --allow '*.a.test' --allow in-hosts.test look_up_every_way.sh");
  EXPECT_EQ(answer["musl"], "hello\n");
  EXPECT_EQ(answer["hosts file"], "hello\n");
  EXPECT_EQ(answer["over TCP"], "198.18.0.1\n");
  EXPECT_EQ(answer["EDNS to another server"], "198.18.0.1\n");
  EXPECT_EQ(answer["PTR"], "a.test.\n");
  EXPECT_EQ(answer["TXT"], "\"hello\"\n");
  EXPECT_EQ(answer["MX"], "5 b.test.\n");
  EXPECT_EQ(answer["SRV"], "0 0 7000 b.test.\n");
  EXPECT_THAT(answer["AAAA"], HasLines(1, HasSubstr("NOERROR")));
}

TEST_P(EveryDriver, SendsNoDeniedNameToAnyResolver) {
  sh("look_up_a_secret.sh");
  ASSERT_THAT(dns_log(), HasSubstr("secret.test")) << "without pvisor the name must arrive";
  sh("$RUN --allow a.test look_up_a_secret.sh");
  EXPECT_EQ(dns_log(), "") << "during the run";
  EXPECT_THAT(out("pvisor logs"), HasSubstr("secret.test"));
  out("pvisor status; pvisor policy suggest; pvisor policy check secret.test:443 || true");
  EXPECT_EQ(dns_log(), "") << "while reporting on the run";
}

TEST_P(EveryDriver, ReadsANameOnlyOneWay) {
  EXPECT_EQ(out("$RUN --allow '*.a.test' probe odd_names"), "0\n") << "the number of odd spellings answered";
  EXPECT_EQ(dns_log(), "");
}

TEST_P(HostDrivers, KeepsAddressesAndRoomThroughAFloodOfJunkNames) {
  EXPECT_EQ(out("$RUN --allow a.test --allow '*.a.test' probe junk_names 20100"), "ping ping\n")
      << "an address from before the flood, and a new name after it";
  EXPECT_EQ(counters()["policy_denied"], 20100);
  EXPECT_THAT(out("pvisor logs"), HasLines(2, HasSubstr("allowed connect")));
  EXPECT_THAT(out("pvisor logs | tail -n1"), HasSubstr("not recorded"));
}

TEST_P(HostDrivers, HandsOutTrueAddressesOnRequestAndStillAdmitsByName) {
  const Results shown(sh("$RUN --dns real --allow a.test:80 use_real_addresses.sh"));
  EXPECT_EQ(shown["address before any lookup"], "ECONNREFUSED\n");
  EXPECT_THAT(shown["lookup"], StartsWith("11.77.0.10 "));
  EXPECT_EQ(shown["allowed name"], "hello\n");
  EXPECT_EQ(shown["denied name"], "exit 6\n");
  EXPECT_EQ(shown["denied name at the allowed address"], "exit 56\n");
}

}  // namespace pvisor
