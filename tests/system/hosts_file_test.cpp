#include "fixture.hpp"

namespace pvisor {

TEST_P(HostDrivers, ReachesANameAfterABlockListInTheHostsFile) {
  as_root("seq -f '0.0.0.0 ad%g.test' 170000 >>/etc/hosts; echo 11.77.0.10 last.test >>/etc/hosts");
  EXPECT_EQ(sh("timeout -s KILL 60 $RUN --allow last.test probe echo last.test").out, "ping\n");
}

TEST_P(HostDrivers, ReachesTheLastOfManyNamesForOneAddress) {
  as_root("seq -f '11.77.0.10 site%g.test' 170000 >>/etc/hosts");
  EXPECT_EQ(sh("timeout -s KILL 60 $RUN --allow site170000.test probe echo site170000.test").out, "ping\n");
}

TEST_P(HostDrivers, FollowsAChangeToTheHostsFile) {
  EXPECT_EQ(
      sh(R"(as_user $RUN --allow new.test sh -c 'touch up; for i in $(seq 50); do probe echo new.test; sleep 0.1; done' |
      grep -m1 ping & await test -e up; echo 11.77.0.10 new.test >>/etc/hosts; wait $!)",
         world::As::root)
          .out,
      "ping\n");
}

TEST_F(SystemTest, AsksAgainForAnAddressWhoseQueryFailed) {
  as_root("echo nameserver 11.77.0.56 >/etc/resolv.conf");
  EXPECT_EQ(sh(R"(rm -f $WORLD/log/recovered
    pvisor run --allow flaky.test sh -c 'probe echo flaky.test; touch $WORLD/log/recovered; sleep 3; probe echo flaky.test')")
                .out,
            "ECONNREFUSED\nping\n");
}

}  // namespace pvisor
