#pragma once

#include "pvisor/launcher/executor/job.hpp"
#include "pvisor/launcher/run/session.hpp"

/// Each takes a session from its start to its end. `job` has what all of them share.
namespace pvisor::launch {

void run_on_host(Session& session, Job job);
void run_in_vm(Session& session, Job job);
void run_in_container(Session& session, Job job);

}  // namespace pvisor::launch
