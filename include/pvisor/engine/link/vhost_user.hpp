#pragma once

#include <cstdint>

/// The part of QEMU's vhost-user protocol that one network card with one pair of queues needs.
namespace pvisor::engine::vhost_user {

enum class Request : std::uint8_t {
  get_features = 1,
  set_features,
  set_owner,
  reset_owner,
  set_memory_table,
  set_ring_size = 8,
  set_ring_addresses,
  set_ring_base,
  get_ring_base,
  set_ring_kick,
  set_ring_call,
  set_ring_error,
  get_protocol_features,
  set_protocol_features,
  set_ring_enable = 18,
};

struct Header {
  static constexpr std::uint32_t version = 1;
  static constexpr std::uint32_t is_reply = 4;

  std::uint32_t request = 0;
  std::uint32_t flags = version;
  std::uint32_t size = 0;
};

struct RingState {
  std::uint32_t ring = 0;
  std::uint32_t value = 0;
};

/// Beside a ring's number, in a request that would carry an eventfd.
constexpr std::uint32_t without_descriptor = 0x100;

constexpr std::uint32_t to_guest = 0;
constexpr std::uint32_t from_guest = 1;

// Features.
constexpr std::uint64_t sends_unsummed = 1U << 0;
constexpr std::uint64_t takes_unsummed = 1U << 1;
constexpr std::uint64_t takes_unsegmented = 1U << 7;
constexpr std::uint64_t sends_unsegmented = 1U << 11;
constexpr std::uint64_t merges_buffers = 1U << 15;
constexpr std::uint64_t any_layout = 1U << 27;
/// We have none, but QEMU starts no network card unless it can ask.
constexpr std::uint64_t protocol_features = 1U << 30;
constexpr std::uint64_t version_1 = std::uint64_t{1} << 32;
constexpr std::uint64_t all_features = sends_unsummed | takes_unsummed | takes_unsegmented |
                                       sends_unsegmented | merges_buffers | any_layout | protocol_features |
                                       version_1;

}  // namespace pvisor::engine::vhost_user
