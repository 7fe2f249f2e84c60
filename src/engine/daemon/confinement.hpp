#pragma once

#include "pvisor/lockdown/seccomp_program.hpp"

/// What `pvisord` gives up, for good: files, starting programs, and most system calls.
namespace pvisor::engine {

void give_up_files();
/// For a process that carries a run.
SeccompFilter engine_filter();
/// For the shared daemon. It reads no guest's bytes, and also allows what it takes to fork and set up an
/// engine.
SeccompFilter daemon_filter();

}  // namespace pvisor::engine
