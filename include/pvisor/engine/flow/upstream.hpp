#pragma once

#include "pvisor/control/parent_proxy.hpp"
#include "pvisor/engine/flow/context.hpp"
#include "pvisor/engine/inspect/inspector.hpp"
#include "pvisor/stream/socket.hpp"

namespace pvisor::engine {

/// A socket to the outside. Whatever passes through it is counted and paced, whichever way the guest came in.
/// It is cut when a live change denies it.
class Upstream final : public Socket, FlowTable::Member {
 public:
  /// `opened` is the event that records it.
  Upstream(FlowContext& context, FlowTable::Slot slot, Watch socket, policy::AllowedFlow flow,
           record::Event opened, bool is_private);
  /// One that is still open is reset, so that no server takes the end of the run for the end of its data.
  ~Upstream() override { close(true); }

  const policy::Destination& destination() const { return flow_.destination; }

  bool must_name_host() const { return flow_.must_name_host; }

  Transfer send(Pieces pieces, std::size_t most = SIZE_MAX) override;
  Transfer receive(MutableBytes into) override;
  void when_readable(Callback callback) override;
  void when_writable(Callback callback) override;
  bool may_read_ahead() const override { return !receiving_.applies(); }
  bool awaits_acknowledgement() const override { return true; }
  void close(bool reset) override;

  /// Has the policy judge a name that the client told the server, and records a denial.
  bool admit_claim(const Claim& claim);
  /// Likewise for a hello or head that could not be read.
  bool admit_unreadable();

  /// Records that the flow was cut for naming no host, or another than the one that was dialled.
  void refuse_name(std::string_view named, std::string detail);
  void note_error(std::string error) { account_.set_error(std::move(error)); }
  void note_parent_failure(std::string error) { account_.note_parent_failure(std::move(error)); }

  /// Set if the socket leads to a parent proxy and through no tunnel.
  const control::ParentProxy* requests_go_to = nullptr;

 private:
  void on_policy_change() override;
  bool is_datagram() const { return flow_.destination.transport == policy::Transport::udp; }

  FlowContext& context_;
  FlowTable::Slot slot_;
  policy::AllowedFlow flow_;
  record::Ledger::Account account_;
  Throttle sending_;
  Throttle receiving_;
};

}  // namespace pvisor::engine
