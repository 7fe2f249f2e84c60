#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "pvisor/base/json.hpp"
#include "world/world.hpp"

namespace pvisor {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using world::Outcome;

/// A test with a home of its own in the world, where it runs shell scripts as an ordinary user.
class SystemTest : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  Outcome sh(const std::string& script, world::As who = world::As::user);
  /// The output of a script that must succeed at every step.
  std::string out(const std::string& script, world::As who = world::As::user);
  std::string as_root(const std::string& script) { return out(script, world::As::root); }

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

class EveryDriver : public DriverTest {};
class HostDrivers : public DriverTest {};
class LinkDrivers : public DriverTest {};

}  // namespace pvisor
