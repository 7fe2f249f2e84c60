#include "fixture.hpp"

namespace pvisor {

TEST_P(HostDrivers, MakesMoreLookupsThanItHasDescriptors) {
  EXPECT_EQ(out("prlimit --nofile=1024:1024 $RUN --allow a.test probe lookups 2500"), "2500\n");
}

TEST_P(HostDrivers, MakesMoreConnectionsThanItHasDescriptors) {
  EXPECT_EQ(out("prlimit --nofile=128:128 $RUN --allow a.test probe exchanges a.test 1000"), "1000\n");
}

TEST_P(HostDrivers, RunningOutOfDescriptorsFailsOneCall) {
  EXPECT_EQ(out("prlimit --nofile=256:256 $RUN --allow a.test probe hoard_sockets"), "emfile ping\n");
}

}  // namespace pvisor
