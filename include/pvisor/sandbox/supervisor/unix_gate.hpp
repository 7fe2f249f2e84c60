#pragma once

#include <sys/stat.h>

#include "pvisor/sandbox/supervisor/blocked_calls.hpp"
#include "pvisor/sandbox/supervisor/supervisor.hpp"

namespace pvisor::sandbox {

/// Decides which Unix sockets the workload reaches by path: those made inside, and those that the user named.
/// It judges the file that a path leads to, and connects through that very file.
class UnixGate {
 public:
  UnixGate(const SupervisorConfig& config, BlockedCalls& blocked_calls);

  /// `file` is an O_PATH descriptor of a socket that the workload has bound.
  void note_inside(Fd file);
  /// `on_connected` is called before the caller goes on.
  void connect(
      const SystemCall& call, SharedFd socket, const std::string& path, Callback on_connected = [] {});

  /// The path in a Unix address, or "@NAME". Empty if it holds neither.
  static std::string name_in(const SocketAddress& address);
  /// Whether a file was made at `time` or later, and has been neither renamed nor linked.
  static bool is_untouched_since(const Fd& file, timespec time);

  // In place of a datagram socket the workload gets a SEQPACKET one, which can't send without a connect.
  static int safe_type(int type);
  static void make_pair(const SystemCall& call);

 private:
  using Identity = std::pair<dev_t, ino_t>;

  Fd open_allowed(const Path& path) const;
  Fd find_socket(const SystemCall& call, const std::string& path) const;
  bool is_allowed(const Identity& identity) const;

  const SupervisorConfig& config_;
  BlockedCalls& blocked_calls_;
  std::map<Identity, Fd> inside_;  // Held open, so that no other file can take the inode.
  std::size_t prune_at_ = 64;
  std::map<Identity, Fd> allowed_;  // As they were at the start.
  timespec start_{};
};

}  // namespace pvisor::sandbox
