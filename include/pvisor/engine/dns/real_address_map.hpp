#pragma once

#include <list>
#include <map>
#include <unordered_map>

#include "pvisor/policy/host.hpp"

namespace pvisor::engine {

/// Which names the guest may mean by a true address: those that `--dns real` handed it out for, or those of
/// the hosts file. Nothing is forgotten, since a client may keep an address for as long as it likes.
class RealAddressMap {
 public:
  using Names = std::list<policy::Host>;

  /// `capacity` counts pairs of a name and an address.
  explicit RealAddressMap(std::size_t capacity = SIZE_MAX) : room_(capacity) {}

  /// False if the pair is new and there is no room for it.
  bool note(const policy::Host& name, IpAddress address);
  /// Makes a name that is there the first for its address.
  void prefer(const policy::Host& name, IpAddress address) { note(name, address); }
  /// The latest first.
  const Names& names_at(IpAddress address) const;

 private:
  struct Entry {
    Names names;
    std::unordered_map<std::string_view, Names::iterator> places;
  };

  std::size_t room_;
  std::map<IpAddress, Entry> entries_;
};

}  // namespace pvisor::engine
