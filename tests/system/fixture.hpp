#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "pvisor/base/json.hpp"
#include "results.hpp"
#include "world/world.hpp"

namespace pvisor {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::MatchesRegex;
using testing::Not;
using testing::SizeIs;
using testing::StartsWith;
using world::Outcome;

/// A test with a home of its own in the world, where it runs shell scripts as an ordinary user.
/// Longer scripts are in tests/world/scripts, which is on the PATH.
class SystemTest : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  Outcome sh(const std::string& script, world::As who = world::As::user);
  /// The output of a script that must succeed at every step.
  std::string out(const std::string& script, world::As who = world::As::user);
  std::string as_root(const std::string& script) { return out(script, world::As::root); }
  /// As `out`, for a script that labels what it prints.
  Results results(const std::string& script, world::As who = world::As::user);
  Results results_as_root(const std::string& script) { return results(script, world::As::root); }

  /// Otherwise the world has only one user, under two numbers.
  bool started_by_root() { return !as_root("user_prefix").starts_with("unshare"); }

  /// The last run's.
  Json record();
  Json counters() { return record()["network_interception_metrics"]; }

  /// Since the last call.
  int canary_packets();
  std::string dns_log();
  /// Shows that `probe` reaches the canary by itself, and doesn't under `guard`.
  Outcome expect_contained(const std::string& guard, const std::string& probe);

  std::string preamble_;

 private:
  Outcome expect_success(const std::string& script, world::As who);

  Path place_;
  std::size_t dns_log_start_ = 0;
};

/// The conformance suite: each test runs under every driver that it is instantiated with. Scripts say $RUN.
class DriverTest : public SystemTest, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override;
  static bool in_vm() { return GetParam() == "vm"; }
  static bool under_broker() { return GetParam() == "seccomp"; }
};

/// How often a stress test repeats. Under emulation, $PVISOR_TEST_SLOWDOWN divides that.
int repeats(int usual);

std::string driver_name(const testing::TestParamInfo<std::string>& info);

/// Skips the test unless the world has this program.
#define REQUIRE_PROGRAM(path) \
  if (sh("test -x " path).code != 0) GTEST_SKIP() << (path) << " is not installed"

class EveryDriver : public DriverTest {};
class HostDrivers : public DriverTest {};
class LinkDrivers : public DriverTest {};

}  // namespace pvisor
