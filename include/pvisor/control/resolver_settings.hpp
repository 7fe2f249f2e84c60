#pragma once

#include <string>
#include <vector>

#include "pvisor/base/address.hpp"
#include "pvisor/base/text.hpp"
#include "pvisor/policy/judge.hpp"

namespace pvisor::control {

/// What a guest is told when it asks for an allowed name.
enum class DnsAnswers : std::uint8_t { synthetic, real };
constexpr auto names_of(DnsAnswers /*tag*/) { return spellings("synthetic", "real"); }

/// How the caller's host resolves names. The launcher reads it, and the engine is told.
struct ResolverSettings {
  Strings servers;  ///< Addresses. A link-local one has its interface, as in fe80::1%eth0.
  Strings search;
  unsigned ndots = 1;  ///< A name with fewer dots is tried in the search list first.
  int timeout_seconds = 5;
  int attempts = 2;

  bool operator==(const ResolverSettings&) const = default;
};

/// The addresses of each name in an /etc/hosts, in the order written. Names are in lower case.
std::vector<std::pair<std::string, IpAddress>> parse_hosts_file(std::string_view content);
/// The names of 127.0.0.1 in it that a rule allows.
std::vector<policy::Host> allowed_loopback_aliases(std::string_view content, const policy::Judge& judge);

}  // namespace pvisor::control
