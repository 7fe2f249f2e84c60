#pragma once

#include "pvisor/engine/link/link.hpp"
#include "pvisor/engine/packet/ethernet.hpp"

namespace pvisor::engine {

/// A link to a VM's network card. It answers ARP and DHCP itself.
class EthernetLink : public Link {
 protected:
  explicit EthernetLink(std::uint16_t mtu) : mtu_(mtu) {}

  /// Passes a frame from the guest on. Its checksums are checked if it `is_summed`.
  void take(Bytes frame, bool is_summed);
  /// Sends a whole frame that needs no offload.
  virtual void send_frame(Pieces frame) = 0;
  auto ipv4_frame_header() const { return ethernet_header(guest_mac_, EtherType::ipv4); }

  Receiver* receiver_ = nullptr;

 private:
  void answer_arp(const Frame& frame);
  bool answer_dhcp(const Ipv4Packet& packet);

  std::uint16_t mtu_;
  MacAddress guest_mac_ = broadcast_mac;
};

}  // namespace pvisor::engine
