#pragma once

#include "pvisor/base/text.hpp"
#include "pvisor/event/channel.hpp"
#include "pvisor/os/files.hpp"
#include "pvisor/sandbox/vm_init/protocol.hpp"

/// Runs a command for a caller at the other end of a channel, and carries its streams: a VM's own, and those
/// of `pvisor exec`.
namespace pvisor::sandbox {

struct Command {
  Strings words;
  Strings environment;
  Path folder;
  GuestStart start;
  /// In a VM, where we are root and must become `start`'s user.
  std::optional<std::vector<gid_t>> groups;
};

struct CommandEvents {
  std::function<void(const Message&)> on_other_message;
  /// Before the last of the output is read.
  Callback on_exit;
};
/// Returns once the caller has gone.
void run_command(Reactor& reactor, Channel& caller, const Command& command, CommandEvents events);

/// In a process of its own. The caller says what to run, and `usual` gives the rest.
int serve_exec(Fd socket, Command usual);

}  // namespace pvisor::sandbox
