#pragma once

#include "pvisor/control/protocol.hpp"
#include "pvisor/event/channel.hpp"

namespace pvisor::launcher {

/// Keeps the engine told of the host's /etc/hosts and /etc/resolv.conf. It looks at them again and again,
/// since they may be links into folders that come and go.
class ResolverFollower {
 public:
  /// Throws if the hosts file is too large.
  ResolverFollower(Reactor& reactor, control::ResolverSettings settings);

  /// As it was at the start, until `follow`.
  const std::string& hosts_file() const { return hosts_file_; }
  void follow(Channel& engine);

 private:
  void look(Channel& engine);

  control::ResolverSettings settings_;
  std::string hosts_version_;
  std::string hosts_file_;
  Timer next_look_;
};

}  // namespace pvisor::launcher
