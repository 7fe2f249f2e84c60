#pragma once

#include "pvisor/engine/packet/packet.hpp"

namespace pvisor::engine {

/// struct virtio_net_hdr. The kernel's header for it is not valid C++.
struct OffloadHeader {
  static constexpr std::uint8_t needs_checksum = 1;
  static constexpr std::uint8_t of_tcp = 1;

  std::uint8_t flags = 0;
  std::uint8_t segmentation = 0;
  std::uint16_t header_size = 0;
  std::uint16_t segment_size = 0;
  std::uint16_t checksum_start = 0;
  std::uint16_t checksum_offset = 0;
};

/// Leaves a packet's checksum and segmentation to the guest, which needs neither unless it forwards the
/// packet. `link_header_size` is that of what comes before the IP header.
inline OffloadHeader offload(Headers& headers, Bytes payload, std::size_t link_header_size) {
  if (headers.protocol() == Protocol::icmp) {
    headers.complete_checksum({&payload, 1});
    return {};
  }
  OffloadHeader header{.flags = OffloadHeader::needs_checksum,
                       .checksum_start = static_cast<std::uint16_t>(link_header_size + ipv4_header_size),
                       .checksum_offset = static_cast<std::uint16_t>(headers.checksum_offset())};
  if (headers.segment_size() == 0) return header;
  header.segmentation = OffloadHeader::of_tcp;
  header.header_size = static_cast<std::uint16_t>(link_header_size + headers.bytes().size());
  header.segment_size = headers.segment_size();
  return header;
}

}  // namespace pvisor::engine
