#include "pvisor/record/coverage.hpp"

#include "pvisor/base/json.hpp"

namespace pvisor::record {

std::span<const CoverageInfo> coverage_table() {
  static constexpr auto table = std::to_array<CoverageInfo>({
      {"tcp", &Coverage::tcp, "TCP"},
      {"udp", &Coverage::udp, "UDP"},
      {"dns", &Coverage::dns, "DNS"},
      {"names_on_wire", &Coverage::names_on_wire, "the host names inside connections"},
      {"unix_sockets", &Coverage::unix_sockets, "the host's Unix sockets"},
      {"side_doors", &Coverage::side_doors, "other ways out through the kernel"},
      {"own_state", &Coverage::own_state, "its own files"},
      {"startup_files", &Coverage::startup_files, "your startup files"},
  });
  return table;
}

Coverage& Coverage::operator|=(const Coverage& more) {
  for (const CoverageInfo& info : coverage_table()) this->*info.member |= more.*info.member;
  return *this;
}

void to_json(Json& json, const Coverage& coverage) {
  for (const CoverageInfo& info : coverage_table()) json[std::string(info.name)] = coverage.*info.member;
}

void from_json(const Json& json, Coverage& coverage) {
  for (const CoverageInfo& info : coverage_table())
    coverage.*info.member = json.value(std::string(info.name), false);
}

}  // namespace pvisor::record
