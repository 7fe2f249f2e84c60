#pragma once

#include <functional>
#include <memory>
#include <unordered_map>

#include "pvisor/base/limits.hpp"
#include "pvisor/engine/resolver/resolver.hpp"
#include "pvisor/policy/host.hpp"

namespace pvisor::engine {

struct Lookup {
  enum class Status { found, no_such_name, failed, over_limit };

  Status status = Status::no_such_name;
  /// IPv4 and IPv6 by turns, as they should be tried.
  std::vector<IpAddress> addresses;
  std::string error;
  std::string canonical_name;  ///< Where a search list and any aliases led, if DNS was asked.
};

/// Finds a name's addresses as the caller's host would, and keeps them for their TTL.
class CachingResolver {
 public:
  using Done = std::function<void(const Lookup&)>;
  struct Options {
    /// Whether a name made from the search list may be asked for.
    std::function<bool(const policy::Host&)> may_ask = [](const policy::Host&) { return true; };
    /// Keeps a failure too, for a name that is used although it doesn't resolve.
    bool keep_failure = false;
  };

  CachingResolver(Reactor& reactor, Resolver& resolver, const Limits& limits);
  ~CachingResolver();

  void configure(control::ResolverSettings settings);
  void set_hosts_file(std::string content);
  /// May call back at once.
  void look_up(const policy::Host& name, const Options& options, Done done);

 private:
  class Search;
  struct Kept {
    Lookup lookup;
    Instant until;
  };

  const Lookup* known(const policy::Host& name);
  void conclude(const std::string& name, const Lookup& lookup, Duration ttl);

  Reactor& reactor_;
  Resolver& resolver_;
  Limits limits_;
  control::ResolverSettings settings_;
  std::string hosts_file_;
  std::optional<std::unordered_map<std::string, Lookup>> hosts_;  // Parsed at the first lookup.
  std::unordered_map<std::string, Kept> kept_;
  std::unordered_map<std::string, std::unique_ptr<Search>> searches_;
  std::size_t waiting_ = 0;
  std::size_t queries_ = 0;  // Those that a search has stopped waiting for count too.
};

}  // namespace pvisor::engine
