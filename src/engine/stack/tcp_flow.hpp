#pragma once

#include <optional>

#include <boost/intrusive/list.hpp>

#include "pvisor/engine/dispatch/dispatcher.hpp"
#include "tcp.hpp"

namespace pvisor::engine {

class TcpFlows;

/// One TCP flow on a link. Its SYN is held here, outside lwIP, until the dispatcher has a backend for it.
/// From then on it is the guest's end of the flow, as a stream.
class TcpFlow final : Tcp::Owner, Stream {
 public:
  using Hook = boost::intrusive::list_member_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

  TcpFlow(TcpFlows& flows, const Segment& syn, Callback leave);

  /// False if `segment` belongs to a later connection between the same ports. This flow then has let go of
  /// them.
  bool take(const Segment& segment);
  /// Lets the stream's owner act on what has happened.
  void advance();
  void tick();
  void acknowledge();
  /// Ends a flow whose SYN the guest has stopped repeating.
  void expire_syn();
  /// Finds out whether the guest still has its socket.
  void probe();
  void workload_exited();
  void guest_vanished();

  // Its places in the queues of TcpFlows.
  Hook touched;
  Hook starved;
  Hook ticking;
  Hook owing_ack;
  Hook waiting;  // For a backend, or for a probe.
  Instant owing_since;

 private:
  void on_backend(Backend backend);
  void keep_unconsumed();
  void update_guest();
  std::size_t unconsumed() const { return backlog_.size() + borrowed_size_; }
  void release_ports();
  void leave();

  void transmit(const Segment& segment) override;
  bool link_segments() const override;
  void on_data(Bytes data) override;
  void on_fin() override;
  void on_reset() override;

  Received read(std::size_t wanted) override;
  void consume(std::size_t size) override;
  Input input() const override { return unconsumed() > 0 ? Input::open : end_; }
  std::size_t room() override;
  std::size_t write(const Received& data) override;
  void shut_down() override;
  std::size_t undelivered() override { return tcp_->awaits_guest() ? 1 : 0; }
  void close(bool reset) override;

  TcpFlows& flows_;
  Segment syn_;
  Instant first_syn_ = Clock::now();
  Instant last_syn_ = first_syn_;
  Callback leave_;
  Pending connecting_;
  std::optional<Tcp> tcp_;

  ByteQueue backlog_;
  /// After a first place for the backlog, this turn's payloads. They lie in the link's buffer, and only what
  /// is unconsumed at the end of the turn is copied.
  std::vector<Bytes> pieces_;
  std::size_t borrowed_size_ = 0;
  Budget::Charge charge_;
  Input end_ = Input::open;

  bool has_ports_ = true;
  bool advancing_ = false;
  bool guests_turn_ = true;  // It has sent no data since we last did.
  bool may_delay_ack_ = false;
  std::size_t taken_unanswered_ = 0;

  Backend backend_;
  Pending serving_;
};

}  // namespace pvisor::engine
