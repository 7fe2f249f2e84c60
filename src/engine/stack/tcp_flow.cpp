#include "tcp_flow.hpp"

#include "tcp_flows.hpp"

namespace pvisor::engine {

TcpFlow::TcpFlow(TcpFlows& flows, const Segment& syn, Callback leave)
    : flows_(flows), syn_(syn), leave_(std::move(leave)), charge_(flows.context_.budget) {
  syn_.payload = {};  // With Fast Open, the guest sends it again after the handshake.
  connecting_ = flows.dispatcher_.connect(syn.route.destination, tcp_source(syn.route.source.port),
                                          [this](Backend backend) { on_backend(std::move(backend)); });
  flows_.held_syns_.add(*this);
}

void TcpFlow::on_backend(Backend backend) {
  const Pending done = std::move(connecting_);
  waiting.unlink();
  if (!backend) {
    transmit(reset_for(syn_));
    return leave();
  }
  tcp_.emplace(static_cast<Tcp::Owner&>(*this), syn_, flows_.mtu_, flows_.context_.budget);
  flows_.ticking_.add(*this);
  backend_ = std::move(backend);
  serving_ = backend_.serve(*this, [this] { leave(); });
}

bool TcpFlow::take(const Segment& segment) {
  const bool is_later = segment.opens() && segment.sequence != syn_.sequence;
  if (!tcp_) {
    last_syn_ = Clock::now();
    if (is_later || segment.has(Segment::rst)) leave();
    return !is_later;  // A repeated SYN must not dial again.
  }
  if (is_later) {
    release_ports();
    tcp_->reset();
    on_reset();
  } else {
    if (flows_.context_.budget.exhausted()) tcp_->offer_window(unconsumed());
    tcp_->input(segment);
    if (tcp_->closed()) release_ports();
  }
  flows_.touched_.add(*this);
  return !is_later;
}

/// A socket that is closed while it connects sends nothing. One that still waits repeats its SYN, each time
/// within as long as it has waited so far. If a paused guest repeats it later, that is a new flow.
void TcpFlow::expire_syn() {
  if (Clock::now() - last_syn_ > last_syn_ - first_syn_ + std::chrono::seconds(3)) return leave();
  flows_.held_syns_.add(*this);
}

void TcpFlow::on_data(Bytes data) {
  may_delay_ack_ = std::exchange(guests_turn_, false);
  taken_unanswered_ = (may_delay_ack_ ? 0 : taken_unanswered_) + data.size();
  if (pieces_.empty()) pieces_.emplace_back();
  pieces_.push_back(data);
  borrowed_size_ += data.size();
}

void TcpFlow::on_fin() {
  end_ = Input::finished;
  flows_.probe_soon_.add(*this);
}

void TcpFlow::on_reset() {
  if (end_ == Input::open) end_ = Input::reset;
  note_peer_closed();
}

void TcpFlow::transmit(const Segment& segment) {
  if (has_ports_) flows_.transmit_(segment);
}

bool TcpFlow::link_segments() const { return flows_.link_.segments(); }

void TcpFlow::advance() {
  advancing_ = true;
  notify();
  advancing_ = false;
  keep_unconsumed();
  update_guest();
}

Received TcpFlow::read(std::size_t /*wanted*/) {
  if (unconsumed() == 0) return {};
  if (pieces_.empty()) pieces_.emplace_back();
  pieces_[0] = backlog_.front();
  return {Pieces(pieces_).subspan(backlog_.empty() ? 1 : 0), unconsumed()};
}

void TcpFlow::consume(std::size_t size) {
  const std::size_t from_backlog = std::min(size, backlog_.size());
  backlog_.consume(from_backlog);
  size -= from_backlog;
  borrowed_size_ -= size;
  for (auto piece = pieces_.begin() + 1; size > 0; ++piece) {
    const std::size_t part = std::min(size, piece->size());
    *piece = piece->subspan(part);
    size -= part;
  }
  if (advancing_) return;
  keep_unconsumed();
  update_guest();
}

void TcpFlow::keep_unconsumed() {
  for (std::size_t i = 1; borrowed_size_ > 0; ++i) {
    backlog_.append(pieces_[i]);
    borrowed_size_ -= pieces_[i].size();
  }
  pieces_.clear();
  if (backlog_.empty()) backlog_.clear();
  charge_.set(backlog_.capacity());
}

std::size_t TcpFlow::room() {
  if (!flows_.link_.congested()) return tcp_->room();
  flows_.starved_.add(*this);
  return 0;
}

std::size_t TcpFlow::write(const Received& data) {
  const std::size_t size = std::min(data.pieces[0].size(), tcp_->room());
  const bool is_all = size == data.size;
  guests_turn_ = true;
  tcp_->offer_window(unconsumed());
  tcp_->write(data.pieces[0].first(size), is_all ? data.block : nullptr, is_all && data.last);
  if (!advancing_ && !(is_all && data.last)) update_guest();
  return size;
}

void TcpFlow::shut_down() {
  tcp_->finish();
  if (!advancing_) update_guest();
}

void TcpFlow::update_guest() {
  tcp_->offer_window(backlog_.size());
  // In an exchange of requests and replies, the reply can carry the ACK. Well into an upload, the guest's
  // window is wide enough that few will do.
  const std::size_t owed = tcp_->unacknowledged_input();
  const bool in_bulk = taken_unanswered_ > Budget::largest_window && backlog_.empty();
  if (owed > 0 && owed < (in_bulk ? tcp_->offered_window() / 4 : (may_delay_ack_ ? 1024 : 0))) {
    flows_.acknowledge_later(*this);
  } else {
    owing_ack.unlink();
    tcp_->acknowledge();
  }
  if (tcp_->awaits_guest()) flows_.ticking_.add(*this);
}

void TcpFlow::acknowledge() {
  // The guest may have been waiting for this, as one with a small send buffer does.
  may_delay_ack_ = false;
  taken_unanswered_ = 0;
  tcp_->acknowledge();
}

void TcpFlow::tick() {
  if (!flows_.link_.congested()) tcp_->tick();
  if (tcp_->awaits_guest()) flows_.ticking_.add(*this);
}

void TcpFlow::probe() {
  if (tcp_->closed()) return;
  tcp_->probe();
  (flows_.opening_ ? flows_.probe_later_ : flows_.probe_soon_).add(*this);
}

void TcpFlow::workload_exited() {
  if (!tcp_) return leave();
  // A reset is sent only once. If the guest's was lost as it exited, a probe brings another.
  waiting.unlink();
  flows_.probe_soon_.add(*this);
}

void TcpFlow::guest_vanished() {
  if (!tcp_) return leave();
  release_ports();
  tcp_->reset();
  on_reset();
  advance();
}

/// After a FIN each way, lwIP has let go already. Anything else that is left could only end in a reset.
void TcpFlow::close(bool /*reset*/) {
  tcp_->reset();
  release_ports();
}

void TcpFlow::release_ports() {
  if (std::exchange(has_ports_, false)) flows_.by_route_.erase(syn_.route);
}

void TcpFlow::leave() {
  release_ports();
  waiting.unlink();
  connecting_.reset();
  if (leave_) std::exchange(leave_, nullptr)();
}

}  // namespace pvisor::engine
