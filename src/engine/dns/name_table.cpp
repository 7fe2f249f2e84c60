#include "pvisor/engine/dns/name_table.hpp"

#include "pvisor/policy/address_class.hpp"

namespace pvisor::engine {
namespace {

std::uint32_t first_address() { return policy::synthetic_range.base.v4() + 1; }

}  // namespace

std::optional<IpAddress> NameTable::assign(const policy::Host& name) {
  if (!has_room_for(name)) return std::nullopt;
  const IpAddress next(first_address() + static_cast<std::uint32_t>(names_.size()));
  const auto [entry, is_new] = addresses_.try_emplace(*name.name(), next);
  if (is_new) names_.push_back(name);
  return entry->second;
}

const policy::Host* NameTable::find(IpAddress address) const {
  const std::uint32_t index = address.v4() - first_address();
  return address.is_v4() && index < names_.size() ? &names_[index] : nullptr;
}

}  // namespace pvisor::engine
