#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pvisor/policy/address_class.hpp"
#include "pvisor/policy/host.hpp"

/// What a policy is made of, and how each part is typed. The parsers throw an Error that shows the right
/// spelling.
namespace pvisor::policy {

/// A name, `*.suffix`, an address or a CIDR.
struct Pattern {
  enum class Kind { name, suffix, network };

  Kind kind = Kind::name;
  std::string name;
  Subnet network;

  static Pattern parse(std::string_view text);
  static Pattern of(const Host& host);
  bool matches(const Host& host) const;
  std::string to_string() const;
};

/// HOST[:PORT][/udp]
struct Target {
  Pattern host;
  std::optional<std::uint16_t> port;
  bool udp = false;

  static Target parse(std::string_view text);
};

/// A target that is one host and one port.
Destination parse_destination(std::string_view text);
std::uint16_t parse_port(std::string_view text);

struct Rule {
  Pattern host;
  std::vector<std::uint16_t> ports;   ///< Empty: every port.
  std::vector<Transport> transports;  ///< Empty: for an allow rule all but UDP, for a deny rule all.
  bool allow_private_ips = false;
  std::string origin;  ///< The flag, or the file and line.

  static Rule from_target(std::string_view text, std::string origin);
  bool covers(std::uint16_t port) const { return ports.empty() || contains(ports, port); }
  bool allows(Transport transport) const {
    return transports.empty() ? transport != Transport::udp : contains(transports, transport);
  }
  /// A tunnel can carry any request, so to deny one is to deny the proxy's own requests too.
  bool denies(Transport transport) const {
    return transports.empty() || contains(transports, transport) ||
           (transport != Transport::udp && contains(transports, Transport::tcp_tunnel));
  }
  /// "a.example:443 (--allow)"
  std::string to_string() const;
};

/// A bandwidth limit. It grants nothing.
struct Limit {
  std::optional<Pattern> host;
  std::optional<std::uint16_t> port;
  std::uint64_t bytes_per_second = 0;
  std::string origin;

  /// [TARGET=]RATE
  static Limit parse(std::string_view text, std::string origin);
  bool covers(const Destination& destination) const;
};

/// What happens to a destination that no rule mentions.
enum class Mode : std::uint8_t {
  allowlist,
  internet,
  public_,
  deny,
  /// Only for a policy file with `default_action = "allow"`: it narrows by its deny rules alone.
  unrestricted,
};
constexpr auto names_of(Mode /*tag*/) {
  return spellings("allowlist", "internet", "public", "deny", "unrestricted");
}

struct Layer {
  std::string file;  ///< Empty for the run's own.
  Mode mode = Mode::allowlist;
  std::vector<Rule> allow;
  std::vector<Rule> deny;
  std::vector<Limit> limits;
};

struct Policy {
  Layer run;
  /// Policy files. Each can only narrow.
  std::vector<Layer> layers;
};

}  // namespace pvisor::policy
