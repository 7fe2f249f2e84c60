#pragma once

#include "pvisor/control/protocol.hpp"
#include "pvisor/launcher/config/settings.hpp"

namespace pvisor::launcher {

/// What the caller's environment holds for a route. Empty if nothing.
std::string key_for(const control::ModelRoute& route);

/// The caller's variables, less any that holds a route's key, and with placeholders for secrets.
Strings environment_without_keys(const Settings& settings, const std::vector<control::Secret>& secrets = {});

/// What the presets and the plan of files ask for.
struct VariableChanges {
  Strings passed;  ///< Whatever else would keep them out.
  Strings withheld;
  Strings set;  ///< As NAME=value.
};

/// The workload's variables, as NAME=value. `proxy_port` is set under the explicit proxy.
Strings workload_environment(const Settings& settings, const control::RunSpec& spec,
                             const VariableChanges& changes, std::optional<std::uint16_t> proxy_port);

}  // namespace pvisor::launcher
