#include "pvisor/engine/egress/parent_chooser.hpp"

namespace pvisor::engine {

ParentChooser::ParentChooser(control::ParentProxies proxies) : proxies_(std::move(proxies)) {
  for (const std::string& target : proxies_.bypass) bypass_.push_back(policy::Target::parse(target));
}

const control::ParentProxy* ParentChooser::choose(const policy::Destination& destination) const {
  // Where only one variable is set it carries everything: nothing goes direct by accident.
  const bool plain_http = destination.transport == policy::Transport::http || destination.port == 80;
  const auto& proxy = (plain_http && proxies_.http) || !proxies_.https ? proxies_.http : proxies_.https;
  if (!proxy || destination.transport == policy::Transport::udp) return nullptr;

  const IpAddress* address = destination.host.address();
  if (destination.host.is_localhost() || (address != nullptr && address->is_loopback())) return nullptr;
  const bool bypassed = std::any_of(bypass_.begin(), bypass_.end(), [&](const policy::Target& target) {
    return target.host.matches(destination.host) &&
           target.port.value_or(destination.port) == destination.port;
  });
  return bypassed ? nullptr : &*proxy;
}

}  // namespace pvisor::engine
