#pragma once

#include <optional>
#include <string>
#include <variant>

#include "pvisor/base/address.hpp"
#include "pvisor/base/text.hpp"

namespace pvisor::policy {

/// A name in its one canonical spelling, or an address. The matcher and the resolver see only these, so they
/// can't read a name differently.
class Host {
 public:
  explicit Host(IpAddress address) : value_(address) {}

  /// For what a guest sends. A name is ASCII letters, digits, "-" and "_", with at most one final dot, and
  /// its last label is not a number: some resolvers would read 2130706433 or 0x7f.1 as an address.
  static std::optional<Host> parse(std::string_view text);
  /// For what a person types. Also takes Unicode.
  static std::optional<Host> parse_typed(std::string_view text);

  static Host localhost() { return Host("localhost"); }

  const std::string* name() const { return std::get_if<std::string>(&value_); }
  const IpAddress* address() const { return std::get_if<IpAddress>(&value_); }
  /// "localhost" and the names below it, which are never sent to a resolver.
  bool is_localhost() const;
  /// "localhost" for a loopback address. A connect to one carries no name, so what is set against that name
  /// must cover the address.
  std::optional<Host> alias() const;
  std::string to_string() const;

  bool operator==(const Host&) const = default;

 private:
  explicit Host(std::string name) : value_(std::move(name)) {}

  std::variant<IpAddress, std::string> value_;
};

/// `http` and `https` are absolute-URI requests to the explicit proxy. Every other TCP flow is `tcp_tunnel`.
enum class Transport : std::uint8_t { tcp_tunnel, http, https, udp };
constexpr auto names_of(Transport /*tag*/) { return spellings("tcp_tunnel", "http", "https", "udp"); }

struct Destination {
  Host host;
  std::uint16_t port = 0;
  Transport transport = Transport::tcp_tunnel;

  bool operator==(const Destination&) const = default;

  std::string to_string() const;
};

/// HOST[:PORT][/udp], as it would be typed.
std::string spell_target(std::string_view host, std::uint16_t port, bool udp);

}  // namespace pvisor::policy
