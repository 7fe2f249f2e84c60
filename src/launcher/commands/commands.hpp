#pragma once

#include "pvisor/launcher/cli/command.hpp"

namespace pvisor::launcher {

/// All of `pvisor`: its arguments in, its exit code out.
int dispatch(const Strings& arguments);

const std::vector<Command>& commands();

// Each is in a file of its name.
Command run_command();
Command attach_command();
Command status_command();
Command logs_command();
Command list_command();
Command prune_command();
Command metrics_command();
Command allow_command();
Command deny_command();
Command watch_command();
Command answer_command();
Command exec_command();
Command trust_command();
Command doctor_command();
Command generate_command();

}  // namespace pvisor::launcher
