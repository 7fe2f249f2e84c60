#pragma once

#include "pvisor/launcher/config/settings.hpp"

namespace pvisor::launcher {

struct EffectivePolicy {
  policy::Policy policy;
  /// The credentials that `:read` presets found for their registries, with values.
  std::vector<control::Secret> preset_secrets;
  Strings notices;  ///< For the user.
};
/// The run's own rules with its presets and its secrets' hosts, under the policy files that apply in
/// `workspace`.
EffectivePolicy effective_policy(const Settings& settings, const Path& workspace);

}  // namespace pvisor::launcher
