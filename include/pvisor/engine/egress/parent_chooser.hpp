#pragma once

#include "pvisor/control/parent_proxy.hpp"

namespace pvisor::engine {

/// Chooses the path of a flow that is already allowed: direct, or through one of the user's proxies.
class ParentChooser {
 public:
  explicit ParentChooser(control::ParentProxies proxies);

  /// Null if the flow goes direct.
  const control::ParentProxy* choose(const policy::Destination& destination) const;

 private:
  control::ParentProxies proxies_;
  std::vector<policy::Target> bypass_;
};

}  // namespace pvisor::engine
