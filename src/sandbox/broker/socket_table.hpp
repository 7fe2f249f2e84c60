#pragma once

#include <unordered_map>
#include <unordered_set>

#include "pvisor/sandbox/supervisor/blocked_calls.hpp"
#include "udp_socket.hpp"

namespace pvisor::sandbox {

/// A socket that the broker made for the workload.
struct BrokeredSocket {
  enum class Kind { tcp, local, datagram };

  Kind kind;
  int family;  ///< As the workload believes.
  /// Ours, for as long as we may have to act on it. While we hold it, the workload's close is not the last.
  SharedFd copy;
  std::shared_ptr<UdpSocket> udp;
  std::optional<Endpoint> peer;  ///< As the workload believes.
  std::uint32_t dial = 0;        ///< The number of the engine's dial for it, while that is under way.
  std::uint64_t waiting_call = 0;
  std::optional<int> outcome;  ///< Of a dial, until the workload has been told.
  bool was_missing = false;
};

/// The broker's sockets, by inode. Nothing tells us when the workload closes one, so from time to time we
/// look through its descriptors.
class SocketTable {
 public:
  /// `on_abandoned` is given the dial of a socket that was closed while that was under way.
  SocketTable(Reactor& reactor, std::function<void(std::uint32_t)> on_abandoned);

  void add(BrokeredSocket socket);
  BrokeredSocket* find(ino_t inode);
  /// The inode of the socket in the call's first argument, or an error.
  static Result inode_for(const SystemCall& call);

  /// Forgets the sockets that the workload no longer has. One in the middle of a move can be missed, so it
  /// takes two looks unless we are `in_a_hurry`.
  void sweep(bool in_a_hurry);
  /// Sweeps a few more times, and for as long as any dial is under way.
  void sweep_later();

 private:
  std::optional<std::unordered_set<ino_t>> sockets_in_use(bool in_a_hurry);
  void plan_next_sweep(std::size_t in_use);

  std::function<void(std::uint32_t)> on_abandoned_;
  std::unordered_map<ino_t, BrokeredSocket> sockets_;
  std::size_t sweep_at_ = 0;
  int sweeps_left_ = 0;
  Duration sweep_time_{};
  Timer timer_;
  std::array<Fd, 2> spare_;  // Closed during a sweep, so that one is possible when descriptors have run out.
};

}  // namespace pvisor::sandbox
