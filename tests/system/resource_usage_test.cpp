#include "fixture.hpp"

namespace pvisor {

// The workload stops at a set amount of processor time, so this doesn't depend on the machine's speed.
TEST_P(EveryDriver, PassesTheWorkloadsProcessorTimeToItsCaller) {
  EXPECT_GE(
      std::stod(out(
          "TIMEFORMAT='%U + %S'; python3 -c \"print($({ time $RUN probe busy 0.5 >/dev/null; } 2>&1))\"")),
      0.49);
}

}  // namespace pvisor
