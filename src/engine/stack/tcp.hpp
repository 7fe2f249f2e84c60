#pragma once

#include <chrono>
#include <list>

#include "pvisor/engine/packet/packet.hpp"
#include "pvisor/stream/budget.hpp"

struct tcp_pcb;

namespace pvisor::engine {

/// The router's end of one TCP connection, in lwIP. Nothing else sees lwIP.
///
/// lwIP's state is global, and its lists are linear. So a connection is on them only while it is being worked
/// on, and then alone: the cost of a packet doesn't grow with their number.
class Tcp {
 public:
  /// Called from inside lwIP. Each takes a note and leaves.
  class Owner {
   public:
    virtual void transmit(const Segment& segment) = 0;
    virtual bool link_segments() const = 0;
    /// `data` is part of the segment given to `input`.
    virtual void on_data(Bytes data) = 0;
    virtual void on_fin() = 0;
    virtual void on_reset() = 0;

   protected:
    ~Owner() = default;
  };

  /// Answers `syn`.
  Tcp(Owner& owner, const Segment& syn, std::uint16_t mtu, Budget& budget);
  Tcp(const Tcp&) = delete;
  ~Tcp();

  void input(Segment segment);

  /// How much `write` can send at once. What can't be sent yet stays in the upstream's socket.
  std::size_t room() const;
  /// If `data` starts a `block`, that may be taken, to spare a copy. The `last` write waits for `finish`, to
  /// carry the FIN.
  void write(Bytes data, Block* block, bool last);
  void finish();
  void reset();

  /// Sizes the window for a guest of which `backlog` bytes are still waiting to go upstream.
  void offer_window(std::size_t backlog);
  std::size_t offered_window() const;
  /// Sends an ACK, if there is data that none has covered or the window has opened.
  void acknowledge();
  /// Data that no ACK has covered yet.
  std::size_t unacknowledged_input() const;
  /// A guest whose process has closed the connection answers this with a reset, and any other with an ACK.
  void probe();

  static constexpr std::chrono::milliseconds tick_interval{100};
  /// Whether something sent is still unacknowledged, so that `tick` must be called.
  bool awaits_guest() const;
  void tick();

  bool closed() const { return pcb_ == nullptr; }

 private:
  friend struct Lwip;
  class Turn;

  struct Lent {
    Block block;
    std::size_t size;
    std::uint64_t end;  // In the stream.
  };

  void feed(const Segment& segment);
  void output(Segment segment, Pieces payload);
  void tidy();

  Owner& owner_;
  Route route_;  // As the guest's packets name it.
  Budget& budget_;
  Budget::Charge charge_;
  tcp_pcb* pcb_ = nullptr;
  std::list<Lent> lent_;  // lwIP sends from these in place.
  std::size_t lent_slack_ = 0;
  std::uint64_t written_ = 0;
  std::uint32_t ticks_ = 1;
  std::uint32_t acknowledged_ = 0;
  std::uint32_t largest_guest_window_ = 0;
  std::uint16_t own_mss_;
  std::uint16_t guest_mss_;
  bool finish_due_ = false;
};

}  // namespace pvisor::engine
