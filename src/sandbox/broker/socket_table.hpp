#pragma once

#include <unordered_map>

#include "pvisor/sandbox/supervisor/blocked_calls.hpp"

namespace pvisor::sandbox {

/// A socket that the broker made for the workload.
struct BrokeredSocket {
  enum class Kind { tcp, local, datagram };

  Kind kind;
  int family;  ///< As the workload believes.
  /// Ours, for as long as we may have to act on it. While we hold it, the workload's close is not the last.
  SharedFd copy;
  std::optional<Endpoint> peer;  ///< As the workload believes.
  bool dialling = false;
  std::uint64_t waiting_call = 0;
  std::optional<int> outcome;  ///< Of a dial, until the workload has been told.
  bool was_missing = false;
};

/// The broker's sockets, by inode. Nothing tells us when the workload closes one, so from time to time we
/// look through its descriptors.
class SocketTable {
 public:
  explicit SocketTable(Reactor& reactor) : timer_(reactor) {}

  void add(BrokeredSocket socket);
  BrokeredSocket* find(ino_t inode);
  /// The inode of the socket in the call's first argument, or an error.
  static Result inode_for(const SystemCall& call);
  /// Forgets the sockets that the workload no longer has. One in the middle of a move can be missed, so it
  /// takes two looks unless we are `in_a_hurry`.
  void sweep(bool in_a_hurry);

 private:
  void sweep_soon(int times);

  std::unordered_map<ino_t, BrokeredSocket> sockets_;
  std::size_t sweep_at_ = 512;
  Timer timer_;
};

}  // namespace pvisor::sandbox
