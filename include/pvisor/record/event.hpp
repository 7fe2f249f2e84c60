#pragma once

#include <optional>
#include <string>

#include "pvisor/base/reason.hpp"
#include "pvisor/base/source.hpp"
#include "pvisor/policy/judge.hpp"

namespace pvisor::record {

/// A line of events.jsonl.
struct Event {
  enum class Kind : std::uint8_t {
    dns,      ///< A query that needed a decision.
    connect,  ///< A flow or session was asked for.
    name,     ///< A name inside a flow was refused.
    close,
    unix_socket,
    packet,   ///< A protocol that pvisor does not carry.
    policy,   ///< The policy was changed.
    dropped,  ///< Last, if events were left out.
    request,  ///< In a flow whose requests are read.
  };
  enum class Outcome : std::uint8_t {
    allowed,
    denied,
    failed,  ///< Allowed, but it did not work. `error` says why.
  };

  Kind kind = Kind::connect;
  std::string host;
  std::uint16_t port = 0;
  std::optional<policy::Transport> transport;
  Outcome verdict = Outcome::allowed;
  std::optional<Reason> reason;
  std::string rule;
  std::string address;  ///< The one dialled.
  /// It was an alias or a parent proxy, so the final address is not known.
  bool address_hidden = false;
  std::string error;
  std::string detail;
  std::uint64_t flow = 0;  ///< Ties a close to its connect.
  std::uint64_t bytes_guest_to_host = 0;
  std::uint64_t bytes_host_to_guest = 0;
  std::uint64_t count = 0;  ///< Of events dropped.
  std::int64_t time_unix_ms = 0;
  std::string method;
  std::string path;     ///< Without the query.
  unsigned status = 0;  ///< 0 if there was no response.
  /// No flag could lift this denial. It stays out of the line.
  bool by_layer = false;
  bool by_gateway = false;  ///< Likewise.
  bool by_parent = false;   ///< Likewise: it failed at the parent proxy.
  std::string
      address_of;         ///< Likewise: an allowed name whose server may have told the workload this address.
  Source source = 0;      ///< Likewise.
  bool foreseen = false;  ///< Likewise: a deny rule called for it.

  /// Sets the outcome, the reason and the rule.
  Event& with(const policy::Verdict& decided);

  static Event about(const policy::Request& request);
  static Event about(const policy::Destination& destination, Kind kind = Kind::connect);
  /// Throws if `line` is not an event.
  static Event parse(std::string_view line);
  std::string to_line(std::string_view run_id) const;
  /// As it would be typed in a rule.
  std::string target() const;
  /// One line for a person, without the time. Not yet safe for a terminal.
  std::string describe() const;
};

constexpr auto names_of(Event::Kind /*tag*/) {
  return spellings("dns", "connect", "name", "close", "unix", "packet", "policy", "dropped", "request");
}
constexpr auto names_of(Event::Outcome /*tag*/) { return spellings("allowed", "denied", "failed"); }

}  // namespace pvisor::record
