#include "pvisor/engine/dns/real_address_map.hpp"

namespace pvisor::engine {

bool RealAddressMap::note(const policy::Host& name, IpAddress address) {
  if (room_ == 0 && !entries_.contains(address)) return false;
  Entry& entry = entries_[address];
  if (const auto place = entry.places.find(*name.name()); place != entry.places.end()) {
    entry.names.splice(entry.names.begin(), entry.names, place->second);
    return true;
  }
  if (room_ == 0) return false;
  --room_;
  entry.names.push_front(name);
  entry.places.emplace(*entry.names.front().name(), entry.names.begin());
  return true;
}

const RealAddressMap::Names& RealAddressMap::names_at(IpAddress address) const {
  static const Names none;
  const auto entry = entries_.find(address);
  return entry == entries_.end() ? none : entry->second.names;
}

}  // namespace pvisor::engine
