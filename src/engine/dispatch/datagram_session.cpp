#include "pvisor/engine/dispatch/datagram_session.hpp"

namespace pvisor::engine {

DatagramSession::DatagramSession(FlowContext& context, Dispatcher& dispatcher, const Endpoint& destination,
                                 Guest guest, Callback leave)
    : Member(context.flows),
      context_(context),
      guest_(std::move(guest)),
      leave_(std::move(leave)),
      charge_(context.budget),
      expiry_(context.reactor) {
  dial_ = dispatcher.open_udp(destination, guest_.source,
                              [this](Dialled dialled) { on_dialled(std::move(dialled)); });
}

void DatagramSession::on_workload_exit() {
  if (upstream_ && queue_.empty()) end();
}

void DatagramSession::on_dialled(Dialled dialled) {
  if (!dialled.upstream) {
    refused_ = true;
    const auto denial = dialled.refusal.verdict.denial;
    is_denied_ = denial && denial != Reason::flow_limit && denial != Reason::dns_limit;
    queue_.clear();
    charge_.set(0);
    guest_.refuse();
    return expiry_.start(std::chrono::seconds(2), [this] { end(); });
  }
  upstream_ = std::move(dialled.upstream);
  upstream_->on_cut = [this] { end(); };
  expire_when_idle();
  upstream_->when_readable([this] { receive(); });
  flush();
}

void DatagramSession::send(Bytes datagram) {
  if (refused_) return guest_.refuse();
  last_active_ = Clock::now();
  if (upstream_ && queue_.empty() && try_send(datagram)) return;
  if (queue_.size() >= most_queued || charge_.get() + datagram.size() > context_.budget.window()) {
    ++context_.ledger.counters().dropped_packets;
    return;
  }
  queue_.emplace_back(datagram.begin(), datagram.end());
  charge_.set(charge_.get() + datagram.size());
}

bool DatagramSession::try_send(Bytes datagram) {
  const Transfer sent = upstream_->send({&datagram, 1});
  if (sent.would_block()) {
    upstream_->when_writable([this] { flush(); });
    return false;
  }
  last_active_ = Clock::now();
  if (sent.error == ECONNREFUSED) guest_.refuse();
  if (sent.error != 0) ++context_.ledger.counters().dropped_packets;
  return true;
}

void DatagramSession::flush() {
  for (; !queue_.empty() && try_send(queue_.front()); queue_.pop_front()) {
    charge_.set(charge_.get() - queue_.front().size());
  }
  if (context_.flows.finishing() && queue_.empty()) end();
}

void DatagramSession::receive() {
  Block block(0xffff);
  for (int turn = 0; turn < 32; ++turn) {
    const Transfer received = upstream_->receive(block.space());
    if (received.error == ECONNREFUSED) guest_.refuse();
    if (received.error != 0) break;
    last_active_ = Clock::now();
    guest_.deliver(block.first(received.size));
  }
  upstream_->when_readable([this] { receive(); });
}

void DatagramSession::expire_when_idle() {
  const Duration left = last_active_ + context_.limits.udp_idle - Clock::now();
  if (left <= Duration::zero()) return end();
  expiry_.start(left, [this] { expire_when_idle(); });
}

void DatagramSession::end() {
  refused_ = true;
  expiry_.cancel();
  if (upstream_) upstream_->close(false);
  if (leave_) std::exchange(leave_, nullptr)();
}

}  // namespace pvisor::engine
