#include "fixture.hpp"

#include "pvisor/os/console.hpp"
#include "pvisor/os/places.hpp"

namespace pvisor {

namespace {

int slowdown() { return std::stoi(places::variable("PVISOR_TEST_SLOWDOWN").value_or("1")); }

}  // namespace

void SystemTest::SetUp() {
  static int cases = 0;
  place_ = world::root() / "cases" / std::to_string(++cases);
  as_root(
      "rm -f $WORLD/log/{tally,overheard}; touch $WORLD/log/{tally,overheard}; chmod 666 "
      "$WORLD/log/{tally,overheard}; cp /etc/hosts $WORLD/hosts");
  canary_packets();
  dns_log();
}

void SystemTest::TearDown() {
  as_root(
      "rm -rf /etc/resolv.conf /etc/pvisor $HOME/.cache; echo 'nameserver 11.77.0.53' >/etc/resolv.conf; cp "
      "$WORLD/hosts /etc/hosts");
}

Outcome SystemTest::sh(const std::string& script, world::As who) {
  return world::shell(preamble_ + script, place_, who, std::chrono::minutes(std::max(8, slowdown())));
}

Outcome SystemTest::expect_success(const std::string& script, world::As who) {
  Outcome outcome = sh("set -eE; trap 'echo \"failed: $BASH_COMMAND\" >&2' ERR\n" + script, who);
  EXPECT_EQ(outcome.code, 0) << outcome.out << outcome.err;
  return outcome;
}

std::string SystemTest::out(const std::string& script, world::As who) {
  return expect_success(script, who).out;
}

Results SystemTest::results(const std::string& script, world::As who) {
  return Results(expect_success(script, who));
}

Json SystemTest::record() { return Json::parse(out("pvisor status --json")); }

int SystemTest::canary_packets() {
  return std::stoi(as_root("in_far nft reset counter inet world canary | awk '/packets/ {print $2}'"));
}

std::string SystemTest::dns_log() {
  const std::string log = read_file(world::root() / "log/dns");
  return log.substr(std::exchange(dns_log_start_, log.size()));
}

Outcome SystemTest::expect_contained(const std::string& guard, const std::string& probe) {
  sh(probe);
  sh("sleep 0.05");  // For its last packets.
  EXPECT_GT(canary_packets(), 0) << "the probe proves nothing: " << probe;
  Outcome outcome = sh(guard + " " + probe);
  EXPECT_EQ(canary_packets(), 0) << probe;
  EXPECT_NE(outcome.code, 125) << outcome.err;
  return outcome;
}

void DriverTest::SetUp() {
  SystemTest::SetUp();
  // One cache for all, so that the kernel is unpacked once.
  preamble_ = in_vm() ? "export XDG_CACHE_HOME=$WORLD/cases/cache; RUN='pvisor run --vm --quiet'\n"
                      : "export PVISOR_DRIVER=" + GetParam() + "; RUN='pvisor run --quiet'\n";
}

int repeats(int usual) { return usual / slowdown(); }

std::string driver_name(const testing::TestParamInfo<std::string>& info) { return info.param; }

INSTANTIATE_TEST_SUITE_P(Conformance, EveryDriver, testing::Values("netns", "seccomp", "vm"), driver_name);
INSTANTIATE_TEST_SUITE_P(Conformance, HostDrivers, testing::Values("netns", "seccomp"), driver_name);
INSTANTIATE_TEST_SUITE_P(Conformance, LinkDrivers, testing::Values("netns", "vm"), driver_name);

}  // namespace pvisor

int main(int count, char** arguments) try {
  testing::InitGoogleMock(&count, arguments);
  if (!GTEST_FLAG_GET(list_tests)) pvisor::world::enter();
  return RUN_ALL_TESTS();
} catch (const std::exception& error) {
  pvisor::tell_user(error.what());
  return 1;
}
