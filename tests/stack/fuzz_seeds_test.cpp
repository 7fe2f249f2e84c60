#include <gtest/gtest.h>

#include "fuzz/targets.hpp"

namespace pvisor {

// A seed that is turned away at the door would leave its fuzzer with nothing to work from.
TEST(FuzzSeeds, EachGetsPastItsParser) {
  for (const auto& [name, target] : fuzz::targets()) {
    for (const ByteString& seed : target.seeds)
      EXPECT_TRUE(target.run(seed)) << name << ": " << printable(as_text(seed));
  }
}

}  // namespace pvisor
