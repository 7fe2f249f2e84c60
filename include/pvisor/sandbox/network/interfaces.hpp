#pragma once

#include <string>
#include <vector>

#include "pvisor/os/fd.hpp"

/// The guest's side of the network, set up from inside its namespace or VM.
namespace pvisor::sandbox {

void bring_up_loopback();
/// Gives an interface the guest's address and its default route, and no IPv6.
void configure_guest_interface(const std::string& name, std::uint16_t mtu);
/// A configured tun device. Throws if the namespace has a way out already.
Fd make_tun(std::uint16_t mtu);
/// A UDP and a TCP socket on port 53 of every local address.
std::vector<Fd> listen_for_dns();

}  // namespace pvisor::sandbox
