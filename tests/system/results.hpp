#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "world/world.hpp"

namespace pvisor {

/// A script's output, cut at its labels, so that one run can be checked by separate assertions.
///
///     echo @@ greeting; curl -s a.test/hello     shown["greeting"] is "hello\n"
///     echo "@@ exit code = $?"                   shown["exit code"] is "0\n"
///
/// A label starts a line. While this object lives, every failure also shows the script's standard error.
class Results {
 public:
  explicit Results(const world::Outcome& outcome);

  /// All that was printed between `label` and the next one. A label that was never printed fails the test.
  std::string operator[](const std::string& label) const;

 private:
  std::string whole_;
  std::map<std::string, std::string> by_label_;
  std::optional<testing::ScopedTrace> errors_;
};

/// Without the empty ones.
std::vector<std::string> lines_of(const std::string& text);

/// Matches text in which exactly `count` lines match `line`.
testing::Matcher<const std::string&> HasLines(std::size_t count,
                                              const testing::Matcher<const std::string&>& line);

}  // namespace pvisor
