#pragma once

#include <map>

#include "pvisor/base/text.hpp"
#include "pvisor/event/channel.hpp"
#include "pvisor/os/files.hpp"
#include "pvisor/sandbox/vm_init/protocol.hpp"

namespace pvisor::sandbox {

/// All that the console says before the command starts.
struct GuestConfig {
  Strings command;
  Strings environment;
  std::map<Path, std::string> files;
  std::vector<Path> shares;
  std::vector<std::uint16_t> host_ports;
  Path workspace;
  std::string hostname;
  GuestStart start;
};

/// Loads the drivers in the initramfs, and opens the port to the console.
Fd boot();
/// Builds the command's root, and moves into it.
void enter_root(const GuestConfig& config);
/// Runs the command and carries its streams, until the VM is ended.
void run_command(Reactor& reactor, Channel& host, const GuestConfig& config);

}  // namespace pvisor::sandbox
