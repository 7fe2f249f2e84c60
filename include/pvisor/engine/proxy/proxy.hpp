#pragma once

#include "pvisor/engine/http/service.hpp"
#include "pvisor/record/ledger.hpp"

namespace pvisor::engine {

/// The explicit proxy's decisions. Clients must give the user "pvisor" and `password`, since any local user
/// can reach its port. A request that is meant for the port itself goes to `own_service`, if there is one.
HttpService make_proxy(record::Ledger& ledger, std::string_view password, std::uint16_t own_port,
                       HttpService own_service);

}  // namespace pvisor::engine
