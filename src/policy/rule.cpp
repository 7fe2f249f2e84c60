#include "pvisor/policy/rule.hpp"

#include <cmath>

#include "pvisor/base/error.hpp"
#include "request_rule.hpp"

namespace pvisor::policy {
namespace {

constexpr auto npos = std::string_view::npos;

/// Catches the usual slips before they turn into a vaguer complaint.
void reject_lookalikes(std::string_view text) {
  if (text.empty()) throw failure("the host is empty").with_remedy("write one such as example.com");
  if (const std::size_t mark = text.find("://"); mark != npos) {
    std::string_view authority = text.substr(mark + 3);
    authority = authority.substr(0, authority.find_first_of("/?#"));
    authority.remove_prefix(authority.rfind('@') + 1);
    const std::string scheme = lowercase(text.substr(0, mark));
    const bool has_port = contains(authority, ':') && !authority.ends_with(']');
    const char* const usual_port = scheme == "http" ? ":80" : (scheme == "https" ? ":443" : "");
    throw failure("a rule takes a host, not a URL")
        .with_remedy("write {}{}", authority, has_port ? "" : usual_port);
  }
  if (const auto parts = split(text, ",; \t"); parts.size() > 1) {
    Strings rules;
    for (const std::string_view part : parts) {
      const bool is_port = !rules.empty() && contains(rules.back(), ':') && parse_number(part);
      rules.push_back((is_port ? rules.back().substr(0, rules.back().rfind(':') + 1) : "").append(part));
    }
    throw failure("'{}' is a list", text).with_remedy("give each its own rule: {}", join(rules, " and "));
  }
}

Subnet parse_network(std::string_view text, std::size_t slash) {
  const std::string_view base = text.substr(0, slash);
  const auto address = IpAddress::parse(base);
  if (!address)
    throw failure("'{}' has a path, and rules cover whole hosts", text).with_remedy("write {}", base);
  const unsigned bits = contains(base, ':') ? 128 : 32;
  const auto prefix = parse_number(text.substr(slash + 1));
  if (!prefix || *prefix > bits || *prefix + address->bits() < bits) {
    throw failure("'{}' has a bad prefix length", text)
        .with_remedy("write a number up to {}, as in 10.0.0.0/8", bits);
  }
  const auto length = static_cast<unsigned>(*prefix) + address->bits() - bits;
  if (address->masked(length) != *address) {
    throw failure("'{}' has bits set past its prefix", text)
        .with_remedy("write {}/{} for the network or {} for the host", address->masked(length).to_string(),
                     length, base);
  }
  return {*address, length};
}

std::uint64_t parse_rate(std::string_view text) {
  const auto [amount, typed] = split_quantity(text).value_or(Quantity{});
  if (typed.ends_with("Bps") || typed.ends_with("BPS") ||
      (typed.ends_with("b/s") && typed.size() == 4 && typed[0] < 'a')) {
    const std::string stem = fmt::format("{}{}", amount, lowercase(typed.substr(0, typed.size() - 3)));
    throw failure("'{}' could mean bits or bytes", text)
        .with_remedy("write {}bps for bits or {}b/s for bytes", stem, stem);
  }
  constexpr auto units = spellings("bps", "kbps", "mbps", "gbps", "b/s", "kb/s", "mb/s", "gb/s");
  const auto unit = std::find(units.begin(), units.end(), lowercase(typed)) - units.begin();
  if (unit == std::ssize(units)) {
    throw failure("'{}' is not a rate", text)
        .with_remedy("write a number and one of {}, as in 10mbps", join(units, " "));
  }
  const double bytes = amount * std::pow(1000, unit % 4) / (unit < 4 ? 8 : 1);
  if (!(bytes >= 1 && bytes <= 1e12))
    throw failure("'{}' is out of range", text).with_remedy("a rate is from 1b/s to 1000gb/s");
  return static_cast<std::uint64_t>(std::llround(bytes));
}

}  // namespace

Pattern Pattern::parse(std::string_view text) {
  text = trim(text);
  reject_lookalikes(text);
  if (text == "*")
    throw failure("'*' is not a rule").with_remedy("for every public host use --policy internet");
  if (text.starts_with('[') && text.ends_with(']') && contains(text, ':'))
    text = text.substr(1, text.size() - 2);
  if (const std::size_t slash = text.find('/'); slash != npos) {
    return {.kind = Kind::network, .network = parse_network(text, slash)};
  }
  const bool wildcard = text.starts_with("*.");
  const std::string_view rest = text.substr(wildcard ? 2 : 0);
  if (contains(rest, '*') || rest.starts_with('.')) {
    throw failure("'{}' is not a wildcard that pvisor knows", text)
        .with_remedy("only a leading '*.' is, as in *.example.com");
  }
  const auto host = Host::parse_typed(rest);
  if (!host)
    throw failure("'{}' is not a host", text).with_remedy("write a name, *.suffix, an IP address or a CIDR");
  if (!wildcard) return of(*host);
  if (host->name() == nullptr)
    throw failure("'{}' is not a suffix", text).with_remedy("for addresses write a CIDR such as 10.0.0.0/8");
  return {.kind = Kind::suffix, .name = *host->name()};
}

Pattern Pattern::of(const Host& host) {
  if (host.name() != nullptr) return {.name = *host.name()};
  const IpAddress address = judged_as(*host.address());
  return {.kind = Kind::network, .network = {address, address.bits()}};
}

bool Pattern::matches(const Host& host) const {
  if (const IpAddress* address = host.address()) {
    return kind == Kind::network && (network.contains(*address) || network.contains(judged_as(*address)));
  }
  return kind == Kind::name ? *host.name() == name
                            : kind == Kind::suffix && host.name()->ends_with("." + name);
}

std::string Pattern::to_string() const {
  if (kind != Kind::network) return kind == Kind::suffix ? "*." + name : name;
  const std::string base = network.base.to_string();
  return network.prefix == network.base.bits() ? base : fmt::format("{}/{}", base, network.prefix);
}

std::uint16_t parse_port(std::string_view text) {
  const auto port = parse_number(trim(text));
  if (!port || *port == 0 || *port > 0xffff)
    throw failure("'{}' is not a port", text).with_remedy("write one from 1 to 65535");
  return static_cast<std::uint16_t>(*port);
}

Target Target::parse(std::string_view text) {
  text = trim(text);
  reject_lookalikes(text);
  Target target;
  if (lowercase(text).ends_with("/tcp"))
    throw failure("TCP is the default").with_remedy("write {}", text.substr(0, text.size() - 4));
  target.udp = lowercase(text).ends_with("/udp");
  if (target.udp) text.remove_suffix(4);

  const bool bracketed = text.starts_with('[');
  if (bracketed && !contains(text, ']'))
    throw failure("'{}' lacks its ']'", text).with_remedy("write IPv6 as in [2001:db8::1]:443");
  const std::size_t colon = text.rfind(':');
  const std::size_t slash = text.find('/');
  const bool has_port =
      colon != npos && (bracketed ? text[colon - 1] == ']' : text.find(':') == colon || slash < colon);
  target.host = Pattern::parse(text.substr(0, has_port ? colon : npos));
  if (!has_port) return target;
  const std::string_view port = text.substr(colon + 1);
  if (contains(port, '/'))
    throw failure("'{}' has a path, and rules cover whole hosts", text)
        .with_remedy("write {}", text.substr(0, text.find('/', colon)));
  if (port.empty() || port == "*" || port == "0") {
    throw failure("'{}' names no port", text)
        .with_remedy("write one from 1 to 65535, or {} for every port", text.substr(0, colon));
  }
  target.port = parse_port(port);
  return target;
}

Destination parse_destination(std::string_view text) {
  const Target target = Target::parse(text);
  const auto host = Host::parse(target.host.to_string());
  if (!host || !target.port)
    throw failure("'{}' is not one host and port", text)
        .with_remedy("write HOST:PORT, as in example.com:443");
  return {*host, *target.port, target.udp ? Transport::udp : Transport::tcp_tunnel};
}

Rule Rule::from_target(std::string_view text, std::string origin) {
  if (is_request_target(text)) {
    Rule rule = parse_request_rule(text);
    rule.origin = std::move(origin);
    return rule;
  }
  Target target = Target::parse(text);
  Rule rule{.host = std::move(target.host), .origin = std::move(origin)};
  if (target.port) rule.ports = {*target.port};
  if (target.udp) rule.transports = {Transport::udp};
  return rule;
}

std::string Rule::to_string() const {
  std::string text = target();
  for (std::size_t i = 1; i < ports.size(); ++i) text += fmt::format(",{}", ports[i]);
  for (const Transport transport : transports) text.append("/").append(name_of(transport));
  return text.append(" (").append(origin).append(")");
}

bool Limit::covers(const Destination& destination) const {
  const auto alias = destination.host.alias();
  return port.value_or(destination.port) == destination.port &&
         (!host || host->matches(destination.host) || (alias && host->matches(*alias)));
}

Limit Limit::parse(std::string_view text, std::string origin) {
  const std::size_t equals = text.find('=');
  Limit limit{.bytes_per_second = parse_rate(trim(text.substr(equals + 1))), .origin = std::move(origin)};
  if (equals == npos) return limit;
  Target target = Target::parse(text.substr(0, equals));
  if (target.udp) throw failure("a limit covers TCP and UDP alike").with_remedy("leave out /udp");
  limit.host = std::move(target.host);
  limit.port = target.port;
  return limit;
}

}  // namespace pvisor::policy
