#pragma once

#include <optional>

#include <boost/intrusive/list.hpp>

#include "pvisor/engine/egress/egress.hpp"
#include "pvisor/engine/flow/relay.hpp"
#include "tcp.hpp"

namespace pvisor::engine {

class Flows;

/// One TCP flow on a link, from its SYN. The SYN waits here, outside lwIP, until there is an upstream.
class Flow final : Tcp::Owner, Relay::Guest {
 public:
  using Hook = boost::intrusive::list_member_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

  Flow(Flows& flows, const Segment& syn, Callback leave);

  /// False if `segment` belongs to a later connection between the same ports. This flow then has let go of
  /// them.
  bool input(const Segment& segment);
  void advance();
  void tick();
  void acknowledge();
  void probe();
  /// Ends a flow whose SYN is still waiting.
  void cancel_if_pending();
  void guest_vanished();

  // Its places in the lists of Flows.
  Hook touched;
  Hook ticking;
  Hook starved;
  Hook owing_ack;
  Hook half_closed;
  Instant owing_since;

 private:
  void on_opened(Opened opened);
  void release_ports();
  void leave();

  void transmit(const Segment& segment) override;
  void on_data(Bytes data) override;
  void on_fin() override;
  void on_reset() override { relay_->guest_reset(); }

  std::size_t room() override;
  void deliver(Block block, std::size_t size, bool last) override;
  void deliver_end() override { tcp_->finish(); }
  bool caught_up() override { return !tcp_->awaits_guest(); }
  void on_advanced() override;
  void on_ended(bool reset) override;

  Flows& flows_;
  Segment syn_;
  Callback leave_;
  Pending dial_;
  std::optional<Tcp> tcp_;
  std::optional<Relay> relay_;
  std::size_t taken_in_turn_ = 0;
  bool has_ports_ = true;
  bool guests_turn_ = true;  // It has sent no data since the upstream last did.
  bool may_delay_ack_ = false;
  Instant next_probe_;
  std::size_t taken_unanswered_ = 0;
};

}  // namespace pvisor::engine
