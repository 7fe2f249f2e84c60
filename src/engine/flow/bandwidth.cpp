#include "pvisor/engine/flow/bandwidth.hpp"

namespace pvisor::engine {

BandwidthLimits::BandwidthLimits(const policy::Policy& policy) {
  for (const policy::Limit& limit : policy.run.limits) limits_.push_back({limit});
  for (const policy::Layer& layer : policy.layers) {
    for (const policy::Limit& limit : layer.limits) limits_.push_back({limit});
  }
}

void BandwidthLimits::apply(const policy::AllowedFlow& flow, Throttle& sending, Throttle& receiving) {
  for (Shared& shared : limits_) {
    const auto covers = [&](const policy::Destination& destination) {
      return shared.limit.covers(destination);
    };
    const auto covers_address = [&](IpAddress address) {
      return covers({policy::Host(address), flow.destination.port});
    };
    if (!covers(flow.destination) && std::ranges::none_of(flow.addresses, covers_address) &&
        std::ranges::none_of(flow.names, covers))
      continue;
    sending.add(shared.sending);
    receiving.add(shared.receiving);
  }
}

}  // namespace pvisor::engine
