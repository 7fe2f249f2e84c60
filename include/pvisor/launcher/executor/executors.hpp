#pragma once

#include "pvisor/launcher/executor/job.hpp"
#include "pvisor/launcher/run/session.hpp"

/// Each takes a session from its start to its end. `job` has what all of them share.
namespace pvisor::launcher {

void run_on_host(Run& session, Job job);
void run_in_vm(Run& session, Job job);
void run_in_container(Run& session, Job job);

}  // namespace pvisor::launcher
