#include "fixture.hpp"

namespace pvisor {

TEST_P(HostDrivers, RefusesEveryCallOnASocketFromOutside) {
  for (const std::string call :
       {"connect", "tcp_sendto", "tcp_sendmsg", "tcp_sendmmsg", "udp_sendto", "udp_sendmsg", "udp_sendmmsg",
        "unix_sendto", "tcp_bind", "udp_bind", "listen"}) {
    ASSERT_EQ(out("passed-socket stream " + call), "went\n") << call;
    canary_packets();
    EXPECT_THAT(out("passed-socket stream " + call + " $RUN"), testing::StartsWith("E")) << call;
    EXPECT_EQ(canary_packets(), 0) << call;
  }
}

TEST_P(HostDrivers, RefusesASocketThatAClientFromOutsideBrings) {
  ASSERT_EQ(out("passed-socket listener udp_sendmsg"), "went\n");
  ASSERT_GT(canary_packets(), 0);
  EXPECT_EQ(out("passed-socket listener udp_sendmsg $RUN"), "EACCES\n");
  EXPECT_EQ(canary_packets(), 0);
}

TEST_P(HostDrivers, RefusesASocketOfAThirdNetwork) {
  EXPECT_THAT(
      as_root("in_far passed-socket stream connect nsenter --net=/proc/$$/ns/net $(user_prefix) $RUN"),
      testing::StartsWith("E"));
  EXPECT_EQ(canary_packets(), 0);
}

}  // namespace pvisor
