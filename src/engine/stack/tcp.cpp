#include "tcp.hpp"

#include <boost/container/small_vector.hpp>
#include <lwip/init.h>
#include <lwip/ip.h>
#include <lwip/netif.h>
#include <lwip/priv/tcp_priv.h>

#include "pvisor/base/error.hpp"

/// lwIP asks for its timer when a connection appears. Ours runs only for those that wait for the guest.
extern "C" void tcp_timer_needed() {}

namespace pvisor::engine {

// This file reads and writes fields of tcp_pcb, and lwIP's lists. Its public interface has one clock, one
// list and fixed limits on retries for all connections, so a packet's cost would grow with their number, and
// a paused VM would lose its flows. Check each use against the source before changing the version.
static_assert(LWIP_VERSION_MAJOR == 2 && LWIP_VERSION_MINOR == 2 && LWIP_VERSION_REVISION == 1);
static_assert(TCP_MSS + ipv4_header_size + tcp_header_size == guest_network::largest_mtu);
static_assert(TCP_WND <= Budget::largest_window && TCP_WND <= (0xffffU << TCP_RCV_SCALE));
static_assert(TCP_SND_BUF >= Budget::largest_window + Block::bulk_size);
static_assert(TCP_SND_QUEUELEN < TCP_SNDQUEUELEN_OVERFLOW);
static_assert(TCP_SLOW_INTERVAL == Tcp::tick_interval.count());

/// lwIP's side: the one interface, the one listener and the callbacks.
struct Lwip {
  static inline Tcp* current = nullptr;

  netif interface {};
  tcp_pcb* listener;

  Lwip() {
    lwip_init();
    netif_add_noaddr(
        &interface, nullptr, [](netif*) -> err_t { return ERR_OK; }, nullptr);
    IP4_ADDR(&interface.ip_addr, 192, 0, 2, 1);
    interface.output = output;
    interface.flags |= NETIF_FLAG_UP | NETIF_FLAG_LINK_UP;
    netif_set_default(&interface);
    listener = tcp_listen(tcp_new());
    ensure(listener != nullptr, "no memory for lwIP");
    tcp_accept(listener, [](void*, tcp_pcb*, err_t) -> err_t { return ERR_OK; });
  }

  static Lwip& get() {
    static Lwip instance;
    return instance;
  }

  static Bytes bytes_of(const pbuf* part) {
    return {static_cast<const std::uint8_t*>(part->payload), part->len};
  }

  static err_t output(netif* /*interface*/, pbuf* packet, const ip4_addr_t* /*next_hop*/) noexcept {
    Reader header(bytes_of(packet));
    header.take(ipv4_header_size + 4);
    Segment segment{.sequence = header.u32(), .acknowledged = header.u32()};
    const std::size_t options = std::size_t{header.u8()} / 16 * 4 - tcp_header_size;
    segment.flags = header.u8();
    segment.window = header.u16();
    header.take(4 + options);
    if (segment.has(Segment::syn) && options > 4) segment.window_scale = TCP_RCV_SCALE;

    boost::container::small_vector<Bytes, 4> payload;
    if (!header.empty()) payload.push_back(header.rest());
    for (const pbuf* part = packet->next; part != nullptr; part = part->next)
      payload.push_back(bytes_of(part));
    current->output(segment, {payload.data(), payload.size()});
    return ERR_OK;
  }

  static err_t receive(void* /*argument*/, tcp_pcb* pcb, pbuf* data, err_t /*error*/) noexcept {
    if (data == nullptr) {
      current->owner_.on_fin();
      return ERR_OK;
    }
    for (const pbuf* part = data; part != nullptr; part = part->next) {
      if (part->len > 0) current->owner_.on_data(bytes_of(part));
    }
    pbuf_free(data);
    // One ACK after the turn covers every segment in it. A FIN, which sets no delay, is answered here.
    if (pcb->state == ESTABLISHED) tcp_clear_flags(pcb, TF_ACK_NOW | TF_ACK_DELAY);
    return ERR_OK;
  }

  static void ended(void* /*argument*/, err_t error) noexcept {
    current->pcb_ = nullptr;  // lwIP frees it.
    if (error != ERR_CLSD) current->owner_.on_reset();
  }
};

/// Gives one connection lwIP to itself.
class Tcp::Turn {
 public:
  explicit Turn(Tcp& tcp) : tcp_(tcp) {
    ensure(Lwip::current == nullptr, "lwIP was entered from its own callback");
    Lwip::current = &tcp;
    tcp_active_pcbs = tcp.pcb_;
    tcp_ticks = tcp.ticks_;
  }
  Turn(const Turn&) = delete;

  ~Turn() {
    // TIME_WAIT guards against old segments that wander a network. A link has none.
    if (tcp_tw_pcbs != nullptr) tcp_abandon(std::exchange(tcp_.pcb_, nullptr), 0);
    tcp_.ticks_ = tcp_ticks;
    tcp_active_pcbs = nullptr;
    Lwip::current = nullptr;
    tcp_.tidy();
  }

 private:
  Tcp& tcp_;
};

Tcp::Tcp(Owner& owner, const Segment& syn, std::uint16_t mtu, Budget& budget)
    : owner_(owner),
      route_(syn.route),
      budget_(budget),
      charge_(budget),
      own_mss_(static_cast<std::uint16_t>(mtu - ipv4_header_size - tcp_header_size)),
      guest_mss_(std::clamp<std::uint16_t>(syn.mss.value_or(0), 536, own_mss_)) {
  tcp_pcb* listener = Lwip::get().listener;
  const Turn turn(*this);
  listener->local_port = syn.route.destination.port;
  feed(syn);
  pcb_ = tcp_active_pcbs;
  ensure(pcb_ != nullptr, "no memory for a connection");
  tcp_recv(pcb_, Lwip::receive);
  tcp_err(pcb_, Lwip::ended);
  tcp_nagle_disable(pcb_);
  // lwIP deals in the largest segments, whatever the guest's size is. `output` or the link cuts them up.
  pcb_->mss = TCP_MSS;
  pcb_->snd_wnd_max = TCP_SND_BUF;  // Or lwIP would cap a segment at half the largest window seen.
  pcb_->rcv_ann_right_edge =
      pcb_->rcv_nxt + 0xffff;  // A SYN's window is not scaled, which lwIP forgets here.
  offer_window(0);
}

Tcp::~Tcp() {
  if (closed()) return;
  const Turn turn(*this);
  tcp_err(pcb_, nullptr);
  tcp_abandon(std::exchange(pcb_, nullptr), 0);
}

/// lwIP gets a header that we built from checked values, never the guest's own, and the payload in place.
void Tcp::feed(const Segment& segment) {
  alignas(4) std::array<std::uint8_t, tcp_header_size + 8> header{};
  const Headers built = Headers::tcp(segment, 0);
  std::copy(built.transport().begin(), built.transport().end(), header.begin());

  std::array<pbuf_custom, 2> parts{};
  const auto wrap = [](pbuf_custom& part, Bytes bytes) {
    part.custom_free_function = [](pbuf*) {};
    const auto size = static_cast<u16_t>(bytes.size());
    return pbuf_alloced_custom(PBUF_RAW, size, PBUF_REF, &part, const_cast<std::uint8_t*>(bytes.data()),
                               size);
  };
  pbuf* packet = wrap(parts[0], Bytes(header).first(built.transport().size()));
  if (!segment.payload.empty()) pbuf_cat(packet, wrap(parts[1], segment.payload));

  // The addresses never leave lwIP, so every connection can have the same.
  netif* interface = &Lwip::get().interface;
  ip_data.current_netif = ip_data.current_input_netif = interface;
  ip_data.current_iphdr_dest = interface->ip_addr;
  IP4_ADDR(&ip_data.current_iphdr_src, 192, 0, 2, 2);
  tcp_input(packet, interface);
}

void Tcp::input(Segment segment) {
  if (closed()) return;
  // A reset follows data that we may have had no room for. On a private link nobody else can have forged it.
  if (segment.has(Segment::rst) &&
      TCP_SEQ_BETWEEN(segment.sequence, acknowledged_ - 1, pcb_->rcv_nxt + TCP_WND)) {
    segment.sequence = pcb_->rcv_nxt;
  }
  const bool was_opening = pcb_->state == SYN_RCVD;
  {
    const Turn turn(*this);
    feed(segment);
  }
  if (closed()) return;
  // When a guest accepts the last byte as a window probe, lwIP leaves this timer on, and then fails an
  // assertion.
  if (pcb_->unsent == nullptr) pcb_->persist_backoff = 0;
  if (was_opening) pcb_->cwnd = TCP_SND_BUF;  // There is no path to probe.
  largest_guest_window_ = std::max(largest_guest_window_, pcb_->snd_wnd);
  if (finish_due_) finish();
}

void Tcp::output(Segment segment, Pieces payload) {
  segment.route = route_.reversed();
  if (segment.has(Segment::syn)) segment.mss = own_mss_;
  acknowledged_ = segment.acknowledged;
  std::size_t left = total_size(payload);
  if (left == 0) return owner_.transmit(segment);

  const std::uint8_t last_flags = segment.flags;
  const std::size_t largest = owner_.link_segments() ? TCP_MSS : guest_mss_;
  for (Bytes piece : payload) {
    for (; !piece.empty(); piece = piece.subspan(segment.payload.size())) {
      segment.payload = piece.first(std::min(piece.size(), largest));
      segment.cut_at = segment.payload.size() > guest_mss_ ? guest_mss_ : 0;
      left -= segment.payload.size();
      segment.flags = left == 0 ? last_flags : std::uint8_t{Segment::ack};
      const auto end = segment.sequence + static_cast<std::uint32_t>(segment.payload.size());
      // lwIP resends a whole segment of its own, although the guest may have the start of it.
      if (left == 0 || TCP_SEQ_GT(end, pcb_->lastack)) owner_.transmit(segment);
      segment.sequence = end;
    }
  }
}

std::size_t Tcp::room() const {
  if (closed() || (pcb_->state != ESTABLISHED && pcb_->state != CLOSE_WAIT)) return 0;
  if (pcb_->unsent != nullptr || pcb_->snd_queuelen > TCP_SND_QUEUELEN - 32) return 0;
  const std::size_t in_flight = pcb_->snd_lbb - pcb_->lastack;
  const std::size_t window = pcb_->snd_wnd - std::min<std::size_t>(in_flight, pcb_->snd_wnd);
  const std::size_t room = std::min(window, budget_.window() - std::min(charge_.get(), budget_.window()));
  // With a closed window, lwIP needs one byte to probe with. With a small one, an ACK is due that will widen
  // it.
  if (in_flight == 0) return std::max<std::size_t>(room, 1);
  return room >= std::min<std::size_t>(guest_mss_, largest_guest_window_ / 2) ? room : 0;
}

void Tcp::write(Bytes data, Block* block, bool last) {
  if (closed()) return;
  const std::size_t size = data.size();
  // A few bytes are copied, so that they don't pin a whole block.
  const bool lend = block != nullptr && size >= block->capacity() / 4;
  const Turn turn(*this);
  for (Bytes rest = data; !rest.empty();) {
    const auto part = static_cast<u16_t>(std::min<std::size_t>(rest.size(), TCP_MSS));
    if (tcp_write(pcb_, rest.data(), part, lend ? 0 : TCP_WRITE_FLAG_COPY) != ERR_OK) return tcp_abort(pcb_);
    rest = rest.subspan(part);
  }
  written_ += size;
  if (lend) {
    lent_slack_ += block->capacity() - size;
    lent_.push_back({std::move(*block), size, written_});
  }
  if (!last) tcp_output(pcb_);
}

void Tcp::finish() {
  finish_due_ = !closed() && pcb_->state == SYN_RCVD;
  if (closed() || finish_due_) return;
  // Not tcp_close, which turns into a reset while any input is uncredited.
  const Turn turn(*this);
  tcp_shutdown(pcb_, 0, 1);
}

void Tcp::reset() {
  if (closed()) return;
  const Turn turn(*this);
  tcp_err(pcb_, nullptr);
  tcp_abort(std::exchange(pcb_, nullptr));
}

void Tcp::offer_window(std::size_t backlog) {
  if (closed()) return;
  // A tap device queues 1,000 packets and drops the rest, and each loss costs the whole window again.
  constexpr std::size_t most_segments = 720;
  const std::size_t widest = std::min({budget_.window(), std::size_t{TCP_WND}, most_segments * guest_mss_});
  std::size_t window = widest - std::min(backlog, widest);
  // What was offered stands, unless the run is out of memory. The guest then sends again what we drop.
  if (!budget_.exhausted() && TCP_SEQ_GT(pcb_->rcv_ann_right_edge, pcb_->rcv_nxt)) {
    window = std::max<std::size_t>(window, pcb_->rcv_ann_right_edge - pcb_->rcv_nxt);
  }
  pcb_->rcv_wnd = pcb_->rcv_ann_wnd =
      static_cast<tcpwnd_size_t>(std::min<std::size_t>(window, TCP_WND_MAX(pcb_)));
}

std::size_t Tcp::offered_window() const { return closed() ? 0 : pcb_->rcv_wnd; }

std::size_t Tcp::unacknowledged_input() const { return closed() ? 0 : pcb_->rcv_nxt - acknowledged_; }

void Tcp::acknowledge() {
  if (closed() || pcb_->state == SYN_RCVD) return;
  const std::uint32_t offered =
      TCP_SEQ_GT(pcb_->rcv_ann_right_edge, pcb_->rcv_nxt) ? pcb_->rcv_ann_right_edge - pcb_->rcv_nxt : 0;
  const bool opened = offered < 0xffff && pcb_->rcv_wnd >= 2 * offered + 1024;
  if (unacknowledged_input() == 0 && !opened) return;
  const Turn turn(*this);
  tcp_send_empty_ack(pcb_);
}

/// Not a keepalive, which Linux answers for a closed socket for another minute. A SYN in the window gets a
/// challenge ACK from a live one (RFC 5961), and a reset from one that only waits for our FIN.
void Tcp::probe() {
  if (closed() || pcb_->state == SYN_RCVD) return;
  owner_.transmit({.route = route_.reversed(),
                   .sequence = pcb_->snd_nxt,
                   .acknowledged = acknowledged_,
                   .flags = Segment::syn | Segment::ack});
}

bool Tcp::awaits_guest() const { return !closed() && (pcb_->unacked != nullptr || pcb_->unsent != nullptr); }

void Tcp::tick() {
  if (closed()) return;
  // lwIP would give up on a silent peer. Ours may be a paused VM or a stopped reader, which must lose
  // nothing.
  pcb_->nrtx = std::min<u8_t>(pcb_->nrtx, 3);
  pcb_->persist_probe = 0;
  pcb_->tmr = ticks_;
  const Turn turn(*this);
  // lwIP skips a connection whose stamp equals its own 8-bit count of calls, which all connections advance.
  const u8_t stamp = pcb_->last_timer;
  tcp_slowtmr();
  if (!closed() && pcb_->last_timer == stamp) tcp_slowtmr();
}

void Tcp::tidy() {
  const std::size_t queued = closed() ? 0 : TCP_SND_BUF - pcb_->snd_buf;
  for (; !lent_.empty() && lent_.front().end <= written_ - queued; lent_.pop_front()) {
    lent_slack_ -= lent_.front().block.capacity() - lent_.front().size;
  }
  constexpr std::size_t cost_of_a_pbuf = 128;
  charge_.set(queued + lent_slack_ + (closed() ? 0 : pcb_->snd_queuelen * cost_of_a_pbuf));
}

}  // namespace pvisor::engine
