#pragma once

#include <functional>
#include <memory>
#include <string>

#include "pvisor/control/resolver_settings.hpp"
#include "pvisor/engine/message/dns_message.hpp"
#include "pvisor/event/reactor.hpp"

namespace pvisor::engine {

/// Asks the host's DNS servers. Whoever holds one can leak a name, so only the gate does.
class Resolver {
 public:
  struct Result {
    DnsAnswer answer;
    std::string error;  ///< With `server_failure`.
  };

  virtual ~Resolver() = default;
  /// Queries under way start again with the new servers.
  virtual void configure(const control::ResolverSettings& settings) = 0;
  /// `name` is absolute. `done` is called once, later, unless the resolver is destroyed first.
  virtual void query(const std::string& name, DnsType type, std::function<void(Result)> done) = 0;
};

std::unique_ptr<Resolver> make_ares_resolver(Reactor& reactor);

}  // namespace pvisor::engine
