#pragma once

#include <chrono>
#include <cstddef>

namespace pvisor {

/// Whatever a guest can grow, for one run, and what happens at the limit.
struct Limits {
  std::size_t flows = 8192;               ///< TCP and UDP together. Further ones are refused.
  std::size_t dns_names = 4096;           ///< Further names get SERVFAIL; no address is reused.
  std::size_t pending_queries = 1024;     ///< Further queries that need the resolver get SERVFAIL.
  std::size_t buffer_bytes = 64UL << 20;  ///< Past this, each flow's window shrinks to 4 KiB.
  std::size_t flow_events = 200'000;      ///< Further lines are dropped and counted.
  std::size_t denial_events = 20'000;  ///< Likewise. Each has its own budget, so none can push out another.
  std::size_t other_events = 20'000;   ///< Likewise: lookups, failures and routine attempts.
  std::size_t allowed_targets = 4096;  ///< Further destinations count only in the totals.
  std::size_t denied_targets = 1024;   ///< Likewise apart.
  std::size_t capture_bytes = 1UL << 30;    ///< Of gateway.jsonl. Further calls are counted only.
  std::size_t questions = 256;              ///< Waiting for a person. Further flows are denied unasked.
  std::chrono::seconds udp_idle{60};        ///< Then the session is forgotten.
  std::chrono::seconds delivery_stall{30};  ///< After the guest has gone; then the upstream is reset.
};

/// The most that `dns_names` can be: the addresses of 198.18.0.0/15.
constexpr std::size_t most_dns_names = (std::size_t{1} << 17) - 2;
/// Of an HTTP head, or a TLS hello.
constexpr std::size_t largest_head = std::size_t{64} * 1024;

/// After about this much, a link or a flow yields the reactor.
constexpr std::size_t turn_size = std::size_t{512} * 1024;

}  // namespace pvisor
