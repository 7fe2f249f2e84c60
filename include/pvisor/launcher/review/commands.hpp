#pragma once

#include "pvisor/launcher/cli/command.hpp"

/// The commands for a run's held changes.
namespace pvisor::launcher {

Command diff_command();
Command apply_command();
Command discard_command();

}  // namespace pvisor::launcher
