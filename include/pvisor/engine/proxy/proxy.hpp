#pragma once

#include "pvisor/engine/http/handler.hpp"
#include "pvisor/engine/terminate/request_gate.hpp"
#include "pvisor/record/ledger.hpp"

namespace pvisor::engine {

/// The explicit proxy's decisions. Clients must give the user "pvisor" and `password`, since any local user
/// can reach its port. A request that is meant for the port itself goes to `own_handler`, if there is one.
RequestHandler make_proxy(FlowContext& context, RequestGate& gate, std::string_view password,
                          std::uint16_t own_port, RequestHandler own_handler);

}  // namespace pvisor::engine
