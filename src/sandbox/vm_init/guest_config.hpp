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
  PathMap<std::string> files;
  std::vector<Path> shares;
  std::vector<Message> host_ports;
  std::vector<Path> sockets;
  std::vector<gid_t> groups;
  Strings unreadable;
  Path modules;
  Path workspace;
  std::string hostname;
  GuestStart start;
};

/// Loads the drivers in the initramfs.
void boot();
Fd open_serial_port(int number);
/// Builds the command's root, and moves into it. Returns a listener for each of the config's sockets.
std::vector<Fd> enter_root(const GuestConfig& config);
/// virtiofsd holds a descriptor for each file that our kernel remembers. This has it forget them in time.
Pending limit_inodes(Reactor& reactor, std::uint32_t most);

}  // namespace pvisor::sandbox
