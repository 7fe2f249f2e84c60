#pragma once

#include <chrono>
#include <string>

#include "pvisor/base/bytes.hpp"

/// The classic pcap format, big-endian, of raw IP packets.
namespace pvisor::record {

inline std::string pcap_header() {
  constexpr std::size_t raw_ip = 101;
  return std::string(as_text(Writer().u32(0xa1b2c3d4).u16(2).u16(4).zeros(8).u32(0xffff).u32(raw_ip).take()));
}

inline void append_pcap_record(std::string& to, std::chrono::nanoseconds since_epoch, Bytes head,
                               Bytes rest) {
  const auto micros = static_cast<std::size_t>(since_epoch.count() / 1000);
  const std::size_t size = head.size() + rest.size();
  to += as_text(Writer().u32(micros / 1'000'000).u32(micros % 1'000'000).u32(size).u32(size).take());
  to.append(as_text(head)).append(as_text(rest));
}

}  // namespace pvisor::record
