#include "pvisor/record/coverage.hpp"

#include "pvisor/base/json.hpp"

namespace pvisor::record {

std::span<const CoverageInfo> coverage_table() {
  static constexpr auto table = std::to_array<CoverageInfo>({
      {"tcp", &Coverage::tcp},
      {"udp", &Coverage::udp},
      {"dns", &Coverage::dns},
      {"names_on_wire", &Coverage::names_on_wire},
      {"unix_sockets", &Coverage::unix_sockets},
      {"side_doors", &Coverage::side_doors},
      {"own_state", &Coverage::own_state},
      {"startup_files", &Coverage::startup_files},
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
