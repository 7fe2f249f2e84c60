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
/// Those among them that read what ending TLS brings to light.
std::map<std::string, Target> request_targets();
Target ring_target();

inline ByteString text(std::string_view words) { return Writer().bytes(as_bytes(words)).take(); }

}  // namespace pvisor::fuzz
