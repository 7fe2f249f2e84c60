#pragma once

#include <map>
#include <string>
#include <tuple>

#include <nlohmann/json_fwd.hpp>

#include "pvisor/record/event.hpp"

namespace pvisor::record {

struct Counters {
  std::uint64_t policy_allowed = 0;
  std::uint64_t policy_denied = 0;
  std::uint64_t unforeseen_denials = 0;
  std::uint64_t failures = 0;
  std::uint64_t dns_queries = 0;
  std::uint64_t tcp_flows_opened = 0;
  std::uint64_t active_tcp_flows = 0;
  std::uint64_t peak_tcp_flows = 0;
  std::uint64_t udp_sessions_opened = 0;
  std::uint64_t bytes_guest_to_host = 0;
  std::uint64_t bytes_host_to_guest = 0;
  std::uint64_t undelivered_flows = 0;
  std::uint64_t unsupported_packets = 0;
  std::uint64_t dropped_packets = 0;
  std::uint64_t peak_buffer_bytes = 0;
  std::uint64_t requests_seen = 0;
  std::uint64_t connect_requests = 0;
  std::uint64_t absolute_http_requests = 0;
  std::uint64_t sink_requests = 0;
  std::uint64_t model_calls = 0;
  std::uint64_t input_tokens = 0;
  std::uint64_t output_tokens = 0;
  std::uint64_t events_dropped = 0;
  std::uint64_t targets_dropped = 0;
  std::uint64_t captures_dropped = 0;
};

/// The one description of each counter, for run.json and for Prometheus.
struct CounterInfo {
  std::string_view name;
  std::uint64_t Counters::*member;
  std::string_view meaning;
  bool is_gauge = false;
};
std::span<const CounterInfo> counter_table();

/// What happened to one destination. A name that was refused at lookup has port 0.
struct TargetStats {
  std::string host;
  std::uint16_t port = 0;
  std::optional<policy::Transport> transport;
  std::uint64_t allowed = 0;
  std::uint64_t denied = 0;
  std::uint64_t failures = 0;
  std::uint64_t active = 0;
  std::uint64_t bytes_guest_to_host = 0;
  std::uint64_t bytes_host_to_guest = 0;
  std::map<std::string, std::uint64_t> reasons;
  std::string denied_by;  ///< The rule or file behind the latest denial.
  bool denied_by_layer = false;
  bool private_address = false;  ///< A flow to it went to one.
  bool address_hidden = false;
  std::string error;             ///< The latest failure.
  std::uint64_t by_gateway = 0;  ///< Of those allowed.
  std::string request;           ///< METHOD URL, if this is about requests that were denied.
  bool tls_failed = false;       ///< Where we end TLS, a handshake did. `error` says why.
  bool parent_failed = false;    ///< The parent proxy refused a flow, or failed. `error` says why.
  std::string address_of;        ///< For a denied address: an allowed FTP server that has it.
  Source source = 0;             ///< Of the latest denial.

  using Key = std::tuple<std::string, std::uint16_t, std::optional<policy::Transport>, std::string>;
  Key key() const { return {host, port, transport, request}; }
  std::string to_string() const {
    return !request.empty() ? request : policy::spell_target(host, port, transport == policy::Transport::udp);
  }
  bool denied_for(Reason reason) const { return reasons.contains(std::string(name_of(reason))); }
};

struct Metrics {
  Counters counters;
  std::map<TargetStats::Key, TargetStats> targets;

  /// Takes in a report, which has all counters and the targets that changed.
  void update(Metrics report);
};

void to_json(nlohmann::json& json, const Metrics& metrics);
void from_json(const nlohmann::json& json, Metrics& metrics);

}  // namespace pvisor::record
