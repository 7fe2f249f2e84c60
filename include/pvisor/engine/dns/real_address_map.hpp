#pragma once

#include <map>
#include <vector>

#include "pvisor/policy/host.hpp"

namespace pvisor::engine {

/// Under `--dns real`: which names each true address was handed out for. Nothing is forgotten, since a client
/// may keep an address for as long as it likes.
class RealAddressMap {
 public:
  /// `capacity` counts pairs of a name and an address.
  explicit RealAddressMap(std::size_t capacity) : room_(capacity) {}

  /// False if the pair is new and there is no room for it.
  bool note(const policy::Host& name, IpAddress address) {
    auto& names = names_[address];
    if (std::erase(names, name) == 0) {
      if (room_ == 0) {
        if (names.empty()) names_.erase(address);
        return false;
      }
      --room_;
    }
    names.insert(names.begin(), name);
    return true;
  }

  /// The latest first.
  std::span<const policy::Host> names_at(IpAddress address) const {
    const auto entry = names_.find(address);
    return entry == names_.end() ? std::span<const policy::Host>() : entry->second;
  }

 private:
  std::size_t room_;
  std::map<IpAddress, std::vector<policy::Host>> names_;
};

}  // namespace pvisor::engine
