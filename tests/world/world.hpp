#pragma once

#include <chrono>
#include <string>

#include "pvisor/os/files.hpp"

/// A small internet with no uplink, in namespaces of the test's own. build.sh has its map.
namespace pvisor::world {

/// Builds the world and moves into it. Whatever is started there ends with this process.
void enter();
/// Its folder, which scripts know as $WORLD.
const Path& root();

struct Outcome {
  int code = 0;
  std::string out;
  std::string err;
};

enum class As { user, root };

/// Runs bash in `place`/work, with `place`/home as its home and the functions of prelude.sh.
Outcome shell(const std::string& script, const Path& place, As who, std::chrono::seconds patience);

}  // namespace pvisor::world
