#pragma once

#include <functional>
#include <optional>

#include "pvisor/engine/egress/connector.hpp"
#include "pvisor/engine/flow/throttle.hpp"
#include "pvisor/engine/inspect/inspector.hpp"
#include "pvisor/engine/packet/packet.hpp"
#include "pvisor/record/ledger.hpp"

namespace pvisor::engine {

class Egress;

/// One of the run's limited number of flows, from the request until the upstream closes.
class Slot {
 public:
  Slot() = default;
  explicit Slot(Egress& egress);
  explicit operator bool() const { return egress_ != nullptr; }

 private:
  struct Release {
    void operator()(Egress* egress) const;
  };
  std::unique_ptr<Egress, Release> egress_;
};

/// The result of one read or write. Neither a size nor an error is the end of the stream.
struct Transfer {
  std::size_t size = 0;
  int error = 0;

  static Transfer of(ssize_t result);
  bool would_block() const { return error == EAGAIN; }
};

/// A connected socket. Whatever passes through it is counted and paced, whichever way the guest came in.
class Upstream {
 public:
  enum class Notice {
    cut,  ///< The policy no longer allows it. The owner must let go.
    workload_exited,
  };

  /// To one of pvisor's own services. It is not recorded.
  Upstream(Egress& egress, Slot slot, Watch socket);
  Upstream(Egress& egress, Slot slot, Connection connection, const Permit& permit);
  Upstream(const Upstream&) = delete;
  ~Upstream();

  Egress& egress() { return egress_; }
  /// The owner is told from the reactor, and must not destroy the upstream at once.
  void on_notice(std::function<void(Notice)> handler);

  bool is_paced() const { return receiving_.applies(); }
  Transfer send(Pieces pieces);
  Transfer receive(MutableBytes into);
  void when_readable(Callback callback);
  void when_writable(Callback callback);

  void shut_down();
  /// Bytes that the kernel has taken and the peer has not yet acknowledged.
  std::size_t unacknowledged() const;
  /// An error that has struck the socket since it was last used, or 0.
  int failure() const;
  void close(bool reset);
  void note_error(std::string error);

  /// Null where an address rule admitted the flow, so that names inside it don't matter.
  std::unique_ptr<Inspector> make_inspector();
  /// Records that the flow ends for a name that it carried, or for a head that could not be read.
  void note_mismatch();

 private:
  friend class Egress;

  bool accepts(const Claim& claim);
  void reconsider(const policy::Judge& judge);
  void notify(Notice notice);

  Egress& egress_;
  Slot slot_;
  Watch socket_;
  std::optional<policy::Destination> destination_;
  IpAddress address_;
  bool inspected_ = false;
  bool datagrams_ = false;
  bool shut_down_ = false;
  bool mismatch_noted_ = false;
  std::optional<record::Ledger::Account> account_;
  Throttle sending_;
  Throttle receiving_;
  std::function<void(Notice)> on_notice_;
  Lifetime lifetime_;
};

}  // namespace pvisor::engine
