#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "pvisor/base/limits.hpp"
#include "pvisor/policy/host.hpp"

namespace pvisor::engine {

/// One run's synthetic addresses. A name keeps its address for the whole run and no address is used twice, so
/// a client that caches one can never reach a different host with it.
class NameTable {
 public:
  /// All of 198.18.0.0/15 but its first and last address.

  explicit NameTable(std::size_t capacity) : capacity_(std::min(capacity, most_dns_names)) {}

  bool contains(const policy::Host& name) const { return addresses_.contains(*name.name()); }
  bool has_room_for(const policy::Host& name) const { return names_.size() < capacity_ || contains(name); }
  /// Nothing if the table is full.
  std::optional<IpAddress> assign(const policy::Host& name);
  const policy::Host* find(IpAddress address) const;

 private:
  std::size_t capacity_;
  std::vector<policy::Host> names_;
  std::unordered_map<std::string, IpAddress> addresses_;
};

}  // namespace pvisor::engine
