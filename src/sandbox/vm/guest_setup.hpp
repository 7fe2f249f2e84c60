#pragma once

#include "pvisor/control/sandbox_protocol.hpp"
#include "pvisor/event/channel.hpp"
#include "pvisor/sandbox/vm_init/protocol.hpp"

namespace pvisor::sandbox {

/// Tells the guest's init all that it needs, and to start the command.
void send_guest_setup(Channel& guest, const control::SandboxSpec& spec);
/// What a command takes over from this process: its streams' kind, its umask and its ignored signals.
GuestStart describe_caller(bool has_terminal);
void send_host_ports(Channel& guest, const control::HostPorts& ports);
void send_terminal_size(Channel& guest);

}  // namespace pvisor::sandbox
