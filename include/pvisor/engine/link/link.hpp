#pragma once

#include <memory>

#include "pvisor/engine/packet/packet.hpp"
#include "pvisor/event/reactor.hpp"

namespace pvisor::engine {

/// Carries IPv4 packets to and from one guest.
class Link {
 public:
  class Receiver {
   public:
    /// The packet stays valid until the end of the turn.
    virtual void on_packet(const Ipv4Packet& packet) = 0;
    virtual void on_turn_ended() = 0;
    /// A frame that is damaged, or of a protocol that is not carried.
    virtual void on_unsupported() = 0;
    /// The link is no longer congested.
    virtual void on_relief() = 0;
    /// It `broke` if the other end did something that its protocol doesn't allow.
    virtual void on_hang_up(bool broke) = 0;

   protected:
    ~Receiver() = default;
  };

  virtual ~Link() = default;

  virtual void start(Receiver& receiver) = 0;
  /// Takes one turn now. False if that left nothing to read.
  virtual bool read_turn() = 0;
  /// False if the packet had to be dropped.
  virtual bool send(Headers headers, Bytes payload) = 0;
  /// Whether `send` takes a TCP packet of several segments, which are cut apart only if need be.
  virtual bool segments() const = 0;
  /// The guest is slow to take packets, so flows should stop making them.
  virtual bool congested() const = 0;
};

/// A tun device with virtio-net headers, so that neither side sums a payload.
std::unique_ptr<Link> make_tun_link(Reactor& reactor, Fd device);
/// Ethernet frames on a Unix stream, each behind a 4-byte length. It answers ARP and DHCP itself.
std::unique_ptr<Link> make_stream_link(Reactor& reactor, Fd socket, std::uint16_t mtu);
/// The same frames in a virtio card's own rings, with its offloads. A monitor shares them over the socket.
std::unique_ptr<Link> make_vhost_user_link(Reactor& reactor, Fd socket, std::uint16_t mtu);

}  // namespace pvisor::engine
