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

/// What a request rule adds to its host and port.
struct RequestPattern {
  Strings methods;  ///< Empty: any.
  bool tls = true;
  std::string path;
  /// Of an allow rule: the body must be GraphQL with no mutation in it.
  bool graphql_queries = false;

  bool operator==(const RequestPattern&) const = default;
};

/// One HTTP request, as the policy sees it.
struct Request {
  Destination destination;
  bool tls = true;
  std::string method;
  std::string path;  ///< As it was sent, without the query.

  /// METHOD URL
  static Request parse(std::string_view text);
  std::string to_string() const;
};
/// Whether the text is meant as METHODS URL, and not as a host.
bool is_request_target(std::string_view text);

struct Rule {
  Pattern host;
  std::vector<std::uint16_t> ports;   ///< Empty: every port.
  std::vector<Transport> transports;  ///< Empty: for an allow rule all but UDP, for a deny rule all.
  bool allow_private_ips = false;
  std::string origin;  ///< The flag, or the file and line.
  /// With this, it has one port, and covers only some of the requests there.
  std::optional<RequestPattern> request;
  /// It comes with a secret, and so gives way to request rules.
  bool is_implied = false;

  /// HOST[:PORT][/udp], or METHODS URL.
  static Rule from_target(std::string_view text, std::string origin);
  /// As it would be typed, with its first port.
  std::string target() const;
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
  /// The hosts and ports whose TLS is ended. They are fixed at the start, by the user.
  std::vector<Rule> terminated;
};

/// Whether some host and port fits both.
bool overlap(const Rule& one, const Rule& other);
/// Whether every host and port that fits `inner` fits one of `outer`.
bool is_covered(const Rule& inner, const std::vector<Rule>& outer);
/// Throws if the layer allows some requests to a host and port, and also the whole of it.
void check_request_rules(const Layer& layer);

}  // namespace pvisor::policy
