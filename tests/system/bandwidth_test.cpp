#include "fixture.hpp"

namespace pvisor {

// The rates are what a limit promises, and far below what any machine can carry.
TEST_F(SystemTest, HoldsALimitForOneFlowOrFiftyAndLeavesOtherTargetsAlone) {
  const Results shown = results("source measure_limited_rates.sh");
  const auto rate = [&](const std::string& label) {
    std::cout << "bytes a second, " << label << ": " << shown[label];
    return std::stod(shown[label]);
  };
  EXPECT_NEAR(rate("one flow"), 2e6, 1e5);
  EXPECT_NEAR(rate("fifty flows to a limited target"), 2e6, 1e5);
  EXPECT_NEAR(rate("fifty flows under the broker and two limits"), 2e6, 1e5);
  EXPECT_GT(rate("another target"), 1e7);
}

}  // namespace pvisor
