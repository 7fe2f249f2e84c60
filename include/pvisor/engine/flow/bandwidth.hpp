#pragma once

#include <list>

#include "pvisor/engine/flow/throttle.hpp"
#include "pvisor/policy/judge.hpp"

namespace pvisor::engine {

/// The bandwidth limits of every layer. A live change leaves them as they are.
class BandwidthLimits {
 public:
  explicit BandwidthLimits(const policy::Policy& policy);

  /// Subjects a flow to each limit that covers its destination, an address of it, or a name inside it.
  void apply(const policy::AllowedFlow& flow, Throttle& sending, Throttle& receiving);

 private:
  struct Shared {
    policy::Limit limit;
    Pacer sending{limit.bytes_per_second};
    Pacer receiving{limit.bytes_per_second};
  };

  std::list<Shared> limits_;
};

}  // namespace pvisor::engine
