#pragma once

#include <memory>

#include "pvisor/event/channel.hpp"

namespace pvisor::launcher {

struct EngineLink {
  std::unique_ptr<Channel> channel;
  pid_t private_process = 0;  ///< 0 for the shared daemon.
};

/// The user's daemon if it can serve this run, and otherwise a private engine, which ends with the channel.
EngineLink link_to_engine(Reactor& reactor);
/// Null if none listens. Throws if one does and can't serve us.
std::unique_ptr<Channel> link_to_daemon(Reactor& reactor);

}  // namespace pvisor::launcher
