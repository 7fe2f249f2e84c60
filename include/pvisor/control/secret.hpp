#pragma once

#include "pvisor/policy/rule.hpp"

namespace pvisor::control {

/// A value that the engine puts into requests in place of the placeholder that the workload has.
struct Secret {
  /// Anything shorter would be found by chance, so it is not looked for in replies.
  static constexpr std::size_t shortest_scrubbed = 16;

  std::string name;
  std::string value;
  std::string placeholder;
  std::vector<policy::Rule> hosts;
  bool in_header = true;
  Strings query_keys;
  bool allows_other_credentials = false;
  /// If this is not empty, a request below that path which has no Authorization field is given
  /// `authorization`, which holds the placeholder.
  std::string authorizes_below;
  std::string authorization;
};

struct SecretValue {
  std::size_t index = 0;
  std::string value;
};

/// What the workload must trust, for the hosts whose TLS is ended.
struct Trust {
  std::string certificate;  ///< The run's authority, as PEM.
  std::string java_store;   ///< That and the caller's own, as a JKS file in Base64.
};

}  // namespace pvisor::control
