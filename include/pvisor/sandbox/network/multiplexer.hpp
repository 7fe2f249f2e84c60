#pragma once

#include <list>
#include <map>

#include "pvisor/event/channel.hpp"
#include "pvisor/event/listener.hpp"
#include "pvisor/stream/budget.hpp"

namespace pvisor::sandbox {

/// Carries many connections over one byte stream between a VM and its host: those to a published port
/// inwards, and those to an allowed Unix socket outwards. Each has a window of its own, so none can hold up
/// another.
///
/// The host's side takes nothing on trust from the guest's.
class Multiplexer {
 public:
  enum class Side { guest, host };
  /// Opens what the other side has asked for. Without a descriptor, its client is reset.
  using Connect = std::function<Fd(std::uint32_t target)>;

  Multiplexer(Reactor& reactor, Fd stream, Side side, Connect connect);
  ~Multiplexer();

  /// The other side joins each client of `listener` to `target`.
  void add(Fd listener, std::uint32_t target);
  void carry(Fd client, std::uint32_t target);
  /// The workload has exited. Delivers what it sent, and reports how many connections were reset instead.
  void finish(std::function<void(std::size_t undelivered)> done);

 private:
  class Connection;

  void on_message(const Message& message);
  bool open(std::uint32_t id, Fd socket);
  void on_ended(std::uint32_t id, bool undelivered);
  void check_finished();

  Reactor& reactor_;
  Channel channel_;
  Side side_;
  Connect connect_;
  Budget budget_;
  std::uint32_t last_id_;  // The guest's are even, and the host's odd.
  std::map<std::uint32_t, std::unique_ptr<Connection>> connections_;
  std::list<Listener> listeners_;
  std::size_t undelivered_ = 0;
  bool has_exited_ = false;
  bool guest_is_done_ = false;
  std::function<void(std::size_t)> on_finished_;
  Lifetime lifetime_;
};

}  // namespace pvisor::sandbox
