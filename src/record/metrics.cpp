#include "pvisor/record/metrics.hpp"

#include "pvisor/base/json.hpp"

namespace pvisor::record {

std::span<const CounterInfo> counter_table() {
  using C = Counters;
  static constexpr auto table = std::to_array<CounterInfo>({
      {"policy_allowed", &C::policy_allowed, "Flows that the policy allowed"},
      {"policy_denied", &C::policy_denied, "Flows, lookups, packets and Unix sockets that were refused"},
      {"unforeseen_denials", &C::unforeseen_denials, "Denials that no deny rule called for"},
      {"failures", &C::failures, "Allowed lookups and flows that did not work"},
      {"dns_queries", &C::dns_queries, "DNS queries of any type"},
      {"tcp_flows_opened", &C::tcp_flows_opened, "TCP flows that reached an upstream"},
      {"active_tcp_flows", &C::active_tcp_flows, "TCP flows open now", true},
      {"peak_tcp_flows", &C::peak_tcp_flows, "The most TCP flows open at once", true},
      {"udp_sessions_opened", &C::udp_sessions_opened, "UDP sessions that were allowed"},
      {"bytes_guest_to_host", &C::bytes_guest_to_host, "Payload sent upstream, without DNS"},
      {"bytes_host_to_guest", &C::bytes_host_to_guest, "Payload received from upstreams, without DNS"},
      {"undelivered_flows", &C::undelivered_flows,
       "Flows reset because an upstream stopped taking their data"},
      {"unsupported_packets", &C::unsupported_packets, "Damaged packets, fragments and other protocols"},
      {"dropped_packets", &C::dropped_packets, "Packets dropped because a queue was full"},
      {"peak_buffer_bytes", &C::peak_buffer_bytes, "The most memory that flows held at once", true},
      {"requests_seen", &C::requests_seen, "Requests to the explicit proxy"},
      {"connect_requests", &C::connect_requests, "CONNECT requests to the explicit proxy"},
      {"absolute_http_requests", &C::absolute_http_requests, "Absolute-URI requests to the explicit proxy"},
      {"sink_requests", &C::sink_requests, "Requests to the model gateway"},
      {"model_calls", &C::model_calls, "Calls that the gateway passed to a model"},
      {"input_tokens", &C::input_tokens, "Input tokens that models reported"},
      {"output_tokens", &C::output_tokens, "Output tokens that models reported"},
      {"events_dropped", &C::events_dropped, "Lines left out of the run's logs"},
      {"targets_dropped", &C::targets_dropped, "Decisions whose destination had no room among the targets"},
      {"captures_dropped", &C::captures_dropped, "Model calls and packets left out of a capture"},
  });
  return table;
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(TargetStats, host, port, transport, allowed, denied, failures,
                                                active, bytes_guest_to_host, bytes_host_to_guest, reasons,
                                                denied_by, denied_by_layer, private_address, address_hidden,
                                                error, by_gateway, request, tls_failed, parent_failed,
                                                address_of, source)

void Metrics::update(Metrics report) {
  counters = report.counters;
  report.targets.merge(targets);
  targets = std::move(report.targets);
}

void to_json(Json& json, const Metrics& metrics) {
  for (const CounterInfo& info : counter_table())
    json[std::string(info.name)] = metrics.counters.*info.member;
  Json& targets = json["targets"] = Json::array();
  for (const auto& entry : metrics.targets) targets.push_back(entry.second);
}

void from_json(const Json& json, Metrics& metrics) {
  for (const CounterInfo& info : counter_table()) {
    metrics.counters.*info.member = json.value(std::string(info.name), std::uint64_t{0});
  }
  for (const Json& each : json.at("targets")) {
    auto target = each.get<TargetStats>();
    metrics.targets.emplace(target.key(), target);
  }
}

}  // namespace pvisor::record
