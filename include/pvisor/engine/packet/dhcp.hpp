#pragma once

#include <optional>

#include "pvisor/base/bytes.hpp"

namespace pvisor::engine {

constexpr std::uint16_t dhcp_server_port = 67;
constexpr std::uint16_t dhcp_client_port = 68;

/// The whole DHCP server. A link has one guest and one address, so there is no state to keep, and the lease
/// never ends. Nothing if `request` needs no answer.
std::optional<ByteString> dhcp_reply_for(Bytes request, std::uint16_t mtu);

}  // namespace pvisor::engine
