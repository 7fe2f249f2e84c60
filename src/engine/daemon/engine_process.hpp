#pragma once

#include "decision_log.hpp"
#include "pvisor/control/protocol.hpp"
#include "pvisor/lockdown/seccomp_program.hpp"

namespace pvisor::engine {

/// The whole life of a process that carries one run. It applies `filter` before it reads anything.
int run_engine(Fd launcher, const control::Greeting& greeting, const SeccompFilter& filter, DecisionLog* log);

}  // namespace pvisor::engine
