#pragma once

#include <span>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

namespace pvisor::record {

/// What is in force. Each field is set by the code that put the thing in place, never from the configuration.
struct Coverage {
  bool tcp = false;
  bool udp = false;
  bool dns = false;
  bool names_on_wire = false;
  bool unix_sockets = false;
  bool side_doors = false;
  bool own_state = false;
  bool startup_files = false;

  Coverage& operator|=(const Coverage& more);
};

struct CoverageInfo {
  std::string_view name;
  bool Coverage::*member;
  std::string_view in_words;
};
std::span<const CoverageInfo> coverage_table();

void to_json(nlohmann::json& json, const Coverage& coverage);
void from_json(const nlohmann::json& json, Coverage& coverage);

}  // namespace pvisor::record
