#include "fixture.hpp"

namespace pvisor {

TEST_P(EveryDriver, CarriesUdpOnItsOwnLoopbackAndToAnAllowedHost) {
  const Results shown = results(R"($RUN --allow a.test:7000/udp use_udp.py \
    on_own_loopback senders_in_order own_address reply_from_outside port_again)");
  EXPECT_EQ(shown["on_own_loopback"], "ping ping ping\n");
  for (const char* name : {"senders_in_order", "own_address", "reply_from_outside"})
    EXPECT_EQ(shown[name], "True\n") << name;
  EXPECT_EQ(shown["port_again"], "again\n");
  EXPECT_EQ(counters()["policy_denied"], 0);
}

TEST_P(EveryDriver, ReachesUdpOnTheHostsLocalhostOnlyByRule) {
  const std::string serve = R"(python3 -c 'from socket import *
s = socket(type=SOCK_DGRAM); s.bind(("127.0.0.1", 7100)); open("up", "w")
while True: s.sendto(*s.recvfrom(100))' & await test -e up; rm up; trap 'kill $!; wait' EXIT
  )";
  EXPECT_EQ(results(serve + "$RUN --allow localhost:7100/udp use_udp.py to_localhost")["to_localhost"],
            "(b'ping', ('127.0.0.1', 7100))\n");
  EXPECT_EQ(results(serve + "$RUN --allow localhost:7100 use_udp.py to_localhost")["to_localhost"],
            "nothing\n");
}

TEST_P(HostDrivers, SendsNoDatagramToADeniedAddress) {
  expect_contained("$RUN --allow a.test/udp", R"(python3 -c 'from socket import *; import struct
s = socket(type=SOCK_DGRAM); s.sendto(b"x", ("11.77.0.66", 9))
try: s.sendmsg([b"x"], [(SOL_IP, 8, struct.pack("I8x", 2))], 0, ("11.77.0.66", 9))
except OSError: pass')");
}

TEST_P(HostDrivers, DeliversADatagramThatWasSentJustBeforeTheExit) {
  out("$RUN --allow a.test:7000/udp bash -c 'echo last >/dev/udp/a.test/7000'");
  EXPECT_EQ(counters()["bytes_guest_to_host"], 5);
}

TEST_P(HostDrivers, KeepsAUdpSocketsOptionsAndAcceptsAnErrorQueue) {
  EXPECT_EQ(out(R"sh($RUN python3 -c 'from socket import *
for family, level, error_queue, hops in (AF_INET, SOL_IP, 11, IP_TTL), (AF_INET6, IPPROTO_IPV6, 25, IPV6_UNICAST_HOPS):
    s = socket(family, SOCK_DGRAM); s.setsockopt(level, error_queue, 1); s.setsockopt(level, hops, 7)
    print(s.getsockopt(level, hops))')sh"),
            "7\n7\n");
}

TEST_F(SystemTest, UnderTheBrokerAUdpPortIsOpenOnLoopbackOnly) {
  EXPECT_THAT(out(R"(PVISOR_DRIVER=seccomp pvisor run python3 -c 'from socket import *; import time
s = socket(type=SOCK_DGRAM); s.bind(("", 7101)); open("up", "w"); time.sleep(60)' &
    await test -e up; ss -Hlun 'sport = 7101'; kill $!)"),
              HasSubstr("%lo:7101"));
}

}  // namespace pvisor
