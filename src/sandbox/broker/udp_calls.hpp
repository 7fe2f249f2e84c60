#pragma once

#include "socket_table.hpp"

namespace pvisor::sandbox {

/// Carries out a call on what the workload takes for a UDP socket. It reads each argument once.
void answer_udp_call(const SystemCall& call, const BrokeredSocket& socket, BlockedCalls& blocked_calls);

}  // namespace pvisor::sandbox
