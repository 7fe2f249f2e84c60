#pragma once

#include "pvisor/launcher/cli/command.hpp"

/// The commands that start with `pvisor policy`.
namespace pvisor::launcher {

Command policy_check_command();
Command policy_suggest_command();
Command policy_presets_command();

}  // namespace pvisor::launcher
