#pragma once

#include <string>
#include <vector>

#include "pvisor/base/address.hpp"
#include "pvisor/base/text.hpp"

namespace pvisor::control {

/// What a guest is told when it asks for an allowed name.
enum class DnsAnswers : std::uint8_t { synthetic, real };
constexpr auto names_of(DnsAnswers /*tag*/) { return spellings("synthetic", "real"); }

/// How the caller's host resolves names. The launcher reads it, and the engine is told.
struct ResolverSettings {
  Strings servers;  ///< Addresses. A link-local one has its interface, as in fe80::1%eth0.
  Strings search;
  int timeout_seconds = 5;
  int attempts = 2;

  bool operator==(const ResolverSettings&) const = default;
};

/// The addresses of each name in an /etc/hosts, in the order written. Names are in lower case.
std::vector<std::pair<std::string, IpAddress>> parse_hosts_file(std::string_view content);

}  // namespace pvisor::control
