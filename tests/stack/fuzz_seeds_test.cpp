#include <gtest/gtest.h>

#include "fuzz/targets.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/control/protocol.hpp"

namespace pvisor {

// A seed that is turned away at the door would leave its fuzzer with nothing to work from.
TEST(FuzzSeeds, EachGetsPastItsParser) {
  for (const auto& [name, target] : fuzz::targets()) {
    for (const ByteString& seed : target.seeds)
      EXPECT_TRUE(target.run(seed)) << name << ": " << printable(as_text(seed));
  }
}

TEST(ControlMessages, ANumberThatIsNotWholeIsRefused) {
  const std::string before =
      R"({"servers": [], "search": [], "ndots": 1, "hosts_file": "", "attempts": 1, "timeout_seconds": )";
  EXPECT_EQ(control::decode<control::ResolverSettings>(before + "2}").timeout_seconds, 2);
  EXPECT_THROW(control::decode<control::ResolverSettings>(before + "2e99}"), Error);
  EXPECT_THROW(record::Event::parse(R"({"kind": "dns", "port": 2e99})"), Error);
}

}  // namespace pvisor
