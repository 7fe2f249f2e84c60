#pragma once

#include <deque>

#include "pvisor/event/channel.hpp"
#include "pvisor/sandbox/supervisor/blocked_calls.hpp"
#include "pvisor/sandbox/supervisor/supervisor.hpp"

/// The workload never holds a real UDP socket: it could slip one under a send that we had left to the kernel,
/// and aim that anywhere. It holds one end of a Unix packet pair, which reaches nobody but us, and we send
/// our own copy.
namespace pvisor::sandbox {

class UdpSocket;

struct Datagram {
  Endpoint remote;
  ByteString payload;
  ByteString control;  ///< As in a msghdr.
};

/// What a run's UDP sockets share.
class UdpNetwork {
 public:
  UdpNetwork(Reactor& reactor, Channel& engine, const SupervisorConfig& config);

  /// Nothing once it has been closed.
  UdpSocket* find(std::uint32_t id) const;
  bool holds(std::uint16_t port) const { return by_port_.contains(port); }

 private:
  friend class UdpSocket;

  UdpSocket* bound_to(const Endpoint& local) const;
  void on_taken();

  Reactor& reactor_;
  Channel& engine_;
  const SupervisorConfig& config_;
  Watch taken_;  // An epoll set that tells when the workload has read from a pair.
  std::uint32_t last_id_ = 0;
  std::map<std::uint32_t, UdpSocket*> sockets_;
  std::multimap<std::uint16_t, UdpSocket*> by_port_;
};

/// Our side of what the workload takes for a UDP socket. The run's own sockets reach each other through real
/// ones on loopback, and all else goes to the engine.
class UdpSocket {
 public:
  /// `theirs` is our copy of the workload's end.
  UdpSocket(UdpNetwork& network, int family, SharedFd theirs, Fd ours);
  UdpSocket(const UdpSocket&) = delete;
  ~UdpSocket();

  std::uint32_t id() const { return id_; }
  int family() const { return family_; }
  const std::optional<Endpoint>& peer() const { return peer_; }
  /// The real socket, which is made when it is first needed. Negative if it can't be.
  int real();

  Result bind(const SocketAddress& address);
  Result connect(const std::optional<Endpoint>& peer);
  SocketAddress own_address();
  Result send(const Datagram& datagram);
  /// Without waiting.
  Result receive(Datagram& datagram, bool peeks);
  /// As SO_ERROR.
  int take_error() { return is_cut_off_ ? ECONNREFUSED : std::exchange(error_, 0); }

  /// SO_REUSEADDR and SO_REUSEPORT are only remembered. On the real socket they would let it share a port
  /// with one of the host's, which could then get what is sent to it.
  std::map<int, int> sharing_options;

  void deliver(Datagram datagram);
  /// Only a connected socket is told, as in the kernel.
  void refuse(const Endpoint& remote, bool for_good);

 private:
  friend class UdpNetwork;

  Result forward(const Datagram& datagram);
  Result send_inside(const Datagram& datagram, UdpSocket& receiver, const Endpoint& local);
  Result bind_anywhere();
  void take_plain_sends();
  void take_arrivals();
  void show_next();

  UdpNetwork& network_;
  std::uint32_t id_;
  int family_;
  SharedFd theirs_;
  Watch ours_;
  Watch real_;
  std::optional<Endpoint> local_;
  std::optional<Endpoint> peer_;
  int error_ = 0;
  bool is_cut_off_ = false;
  std::deque<Datagram> waiting_;
  std::size_t waiting_bytes_ = 0;
  Datagram shown_;  // The last one put in the pair, without its payload.
};

}  // namespace pvisor::sandbox
