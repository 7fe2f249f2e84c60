#pragma once

#include <map>

#include "pvisor/base/bytes.hpp"
#include "pvisor/base/text.hpp"

namespace pvisor::fuzz {

struct Target {
  /// Says whether the input was taken for the real thing. It aborts if a promise is broken.
  bool (*run)(Bytes);
  std::vector<ByteString> seeds;
};

const std::map<std::string, Target>& targets();

}  // namespace pvisor::fuzz
