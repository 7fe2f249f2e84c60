#include "pvisor/engine/flow/upstream.hpp"

#include "pvisor/engine/egress/egress.hpp"
#include "pvisor/os/sockets.hpp"

namespace pvisor::engine {
using record::Event;

Transfer Transfer::of(ssize_t result) {
  return result >= 0 ? Transfer{static_cast<std::size_t>(result)} : Transfer{0, errno};
}

Upstream::Upstream(Egress& egress, Slot slot, Watch socket)
    : egress_(egress),
      slot_(std::move(slot)),
      socket_(std::move(socket)),
      sending_(egress.reactor()),
      receiving_(egress.reactor()) {
  egress_.upstreams_.insert(this);
}

Upstream::Upstream(Egress& egress, Slot slot, Connection connection, const Permit& permit)
    : Upstream(egress, std::move(slot), std::move(connection.socket)) {
  destination_ = permit.destination();
  address_ = connection.endpoint.address;
  datagrams_ = destination_->transport == policy::Transport::udp;
  inspected_ = destination_->host.name() != nullptr || !permit.verdict().by_rule;

  Event opened = Event::about(*destination_);
  opened.rule = permit.verdict().rule;
  opened.by_gateway = permit.for_gateway();
  opened.address = address_.to_string();
  opened.address_hidden = permit.parent() != nullptr || policy::synthetic_range.contains(address_);
  account_.emplace(egress.ledger(), std::move(opened),
                   permit.parent() == nullptr && egress.gate().is_private(address_));
  if (permit.parent() != nullptr) address_ = {};

  for (Egress::SharedLimit& shared : egress.limits_in_force_) {
    const policy::Limit& limit = shared.limit;
    if (limit.port.value_or(destination_->port) != destination_->port) continue;
    const auto names_it = [&](const policy::Host& host) { return limit.host->matches(host); };
    const policy::Host dialled(address_);
    if (limit.host && !names_it(destination_->host) && !names_it(dialled) &&
        !names_it(dialled.alias().value_or(dialled)))
      continue;
    sending_.add(shared.sending);
    receiving_.add(shared.receiving);
  }
}

Upstream::~Upstream() { egress_.upstreams_.erase(this); }

void Upstream::on_notice(std::function<void(Notice)> handler) {
  on_notice_ = std::move(handler);
  if (egress_.finishing()) notify(Notice::workload_exited);
}

void Upstream::notify(Notice notice) {
  egress_.reactor().post(lifetime_.guard([this, notice] {
    if (const auto handler = on_notice_) handler(notice);
  }));
}

Transfer Upstream::send(Pieces pieces) {
  std::size_t allowed = SIZE_MAX;
  if (const std::size_t wanted = sending_.applies() ? total_size(pieces) : 0; wanted > 0) {
    allowed = sending_.admit(wanted, datagrams_);
    if (allowed == 0) return {0, EAGAIN};
  }
  std::array<iovec, IOV_MAX> parts;
  msghdr message{.msg_iov = parts.data()};
  for (const Bytes piece : pieces.first(std::min(pieces.size(), parts.size()))) {
    const std::size_t size = std::min(piece.size(), allowed);
    parts[message.msg_iovlen++] = {const_cast<std::uint8_t*>(piece.data()), size};
    allowed -= size;
  }
  const Transfer sent = Transfer::of(sendmsg(socket_.fd(), &message, MSG_NOSIGNAL));
  sending_.settle(sent.size);
  if (account_ && sent.size > 0) account_->count_sent(sent.size);
  return sent;
}

Transfer Upstream::receive(MutableBytes into) {
  if (receiving_.applies()) {
    const std::size_t waiting =
        std::clamp<std::size_t>(bytes_in(socket_.fd(), SocketQueue::unread), 1, into.size());
    const std::size_t allowed = receiving_.admit(waiting, datagrams_);
    if (allowed == 0) return {0, EAGAIN};
    if (!datagrams_) into = into.first(allowed);
  }
  const Transfer received = Transfer::of(recv(socket_.fd(), into.data(), into.size(), 0));
  if (received.would_block()) socket_.note_drained();
  receiving_.settle(received.size);
  if (account_ && received.size > 0) account_->count_received(received.size);
  return received;
}

void Upstream::when_readable(Callback callback) {
  if (socket_ && !receiving_.wait(callback)) socket_.when_readable(std::move(callback));
}

void Upstream::when_writable(Callback callback) {
  if (socket_ && !sending_.wait(callback)) socket_.when_writable(std::move(callback));
}

void Upstream::shut_down() {
  if (!std::exchange(shut_down_, true)) shutdown(socket_.fd(), SHUT_WR);
}

std::size_t Upstream::unacknowledged() const {
  if (!account_) return 0;
  const std::size_t size = bytes_in(socket_.fd(), SocketQueue::unacknowledged);
  return shut_down_ && size > 0 ? size - 1 : size;  // The FIN counts as one.
}

int Upstream::failure() const { return std::max(get_option(socket_.fd(), SOL_SOCKET, SO_ERROR), 0); }

void Upstream::close(bool reset) {
  if (reset && socket_) reset_on_close(socket_.fd());
  socket_ = {};
  sending_.stop_waiting();
  receiving_.stop_waiting();
}

void Upstream::note_error(std::string error) {
  if (account_) account_->set_error(std::move(error));
}

void Upstream::reconsider(const policy::Judge& judge) {
  if (!destination_ || !socket_) return;
  auto denial = judge.explicit_denial(*destination_);
  if (!denial)
    denial = judge.explicit_denial({policy::Host(address_), destination_->port, destination_->transport});
  if (!denial) return;
  account_->set_denial(Reason::explicit_deny, denial->rule);
  close(true);
  notify(Notice::cut);
}

std::unique_ptr<Inspector> Upstream::make_inspector() {
  if (!inspected_) return nullptr;
  return std::make_unique<Inspector>([this](const Claim& claim) { return accepts(claim); });
}

bool Upstream::accepts(const Claim& claim) {
  const std::string* own_name = destination_->host.name();
  if (!claim.tunnel_port && own_name != nullptr && claim.host == *own_name) return true;

  const std::uint16_t port = claim.tunnel_port.value_or(destination_->port);
  policy::Verdict verdict;
  const auto host = policy::Host::parse(claim.host);
  if (host) {
    // A client may name the server by the address that it was given, or by any name for loopback.
    const IpAddress* address = host->address();
    const policy::Host* synthetic = address != nullptr ? egress_.nameserver().name_at(*address) : nullptr;
    const bool loopback =
        host->is_localhost() ||
        (address != nullptr && (address->is_loopback() || *address == guest_network::router));
    const bool same_server = *host == destination_->host || (address != nullptr && *address == address_) ||
                             (synthetic != nullptr && *synthetic == destination_->host) ||
                             (loopback && address_.is_loopback());
    if (same_server && !claim.tunnel_port) return true;
    verdict = egress_.gate().judge().admit({*host, port});
    if (verdict.allowed()) return true;
  }
  mismatch_noted_ = true;
  egress_.ledger().decide({.kind = Event::Kind::name,
                           .host = host ? host->to_string() : std::string(claim.host.substr(0, 255)),
                           .port = port,
                           .transport = policy::Transport::tcp_tunnel,
                           .verdict = Event::Outcome::denied,
                           .reason = Reason::name_mismatch,
                           .rule = verdict.rule,
                           .detail = "inside a flow to " + destination_->to_string(),
                           .by_layer = verdict.by_layer || verdict.denial == Reason::explicit_deny});
  return false;
}

void Upstream::note_mismatch() {
  account_->set_denial(Reason::name_mismatch, "");
  if (mismatch_noted_) return;
  Event event = Event::about(*destination_, Event::Kind::name);
  event.verdict = Event::Outcome::denied;
  event.reason = Reason::name_mismatch;
  event.detail = "a TLS hello or HTTP request was malformed, ambiguous or too large";
  egress_.ledger().decide(std::move(event));
}

}  // namespace pvisor::engine
