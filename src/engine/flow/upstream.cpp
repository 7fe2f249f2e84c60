#include "pvisor/engine/flow/upstream.hpp"

#include "pvisor/os/sockets.hpp"

namespace pvisor::engine {

using record::Event;

Upstream::Upstream(FlowContext& context, FlowTable::Slot slot, Watch socket, policy::AllowedFlow flow,
                   Event opened, bool is_private)
    : Socket(std::move(socket)),
      Member(context.flows),
      context_(context),
      slot_(std::move(slot)),
      flow_(std::move(flow)),
      account_(context.ledger, std::move(opened), is_private),
      sending_(context.reactor),
      receiving_(context.reactor) {
  context.bandwidth.apply(flow_, sending_, receiving_);
}

Transfer Upstream::send(Pieces pieces, std::size_t most) {
  if (const std::size_t wanted = sending_.applies() ? std::min(total_size(pieces), most) : 0; wanted > 0) {
    most = sending_.admit(wanted, is_datagram());
    if (most == 0) return {0, EAGAIN};
  }
  const Transfer sent = Socket::send(pieces, most);
  sending_.settle(sent.size);
  if (sent.size > 0) account_.count_sent(sent.size);
  return sent;
}

Transfer Upstream::receive(MutableBytes into) {
  if (receiving_.applies()) {
    const std::size_t waiting = std::clamp<std::size_t>(bytes_in(fd(), SocketQueue::unread), 1, into.size());
    const std::size_t allowed = receiving_.admit(waiting, is_datagram());
    if (allowed == 0) return {0, EAGAIN};
    if (!is_datagram()) into = into.first(allowed);
  }
  const Transfer received = Socket::receive(into);
  receiving_.settle(received.size);
  if (received.size > 0) account_.count_received(received.size);
  return received;
}

void Upstream::when_readable(Callback callback) {
  if (is_open() && !receiving_.wait(callback)) Socket::when_readable(std::move(callback));
}

void Upstream::when_writable(Callback callback) {
  if (is_open() && !sending_.wait(callback)) Socket::when_writable(std::move(callback));
}

void Upstream::close(bool reset) {
  Socket::close(reset);
  sending_.stop_waiting();
  receiving_.stop_waiting();
  slot_.reset();
}

void Upstream::on_policy_change() {
  if (!is_open()) return;
  const policy::Verdict verdict = context_.judge.reconsider(flow_).verdict;
  if (verdict.allowed()) return;
  account_.note_cut(verdict);
  close(true);
  if (const Callback tell_owner = on_cut) tell_owner();
}

bool Upstream::admit_claim(const Claim& claim) {
  const std::string* own_name = flow_.destination.host.name();
  if (!claim.tunnel_port && own_name != nullptr && claim.host == *own_name) return true;  // Spares the parse.

  const auto host = policy::Host::parse(claim.host);
  const std::size_t names_before = flow_.names.size();
  const auto port = host && claim.url_port ? context_.judge.port_behind_proxy(flow_, *host, *claim.url_port)
                                           : claim.tunnel_port;
  const policy::Verdict verdict = context_.judge.admit_name_in_flow(flow_, host, port);
  if (flow_.names.size() > names_before) context_.bandwidth.apply(flow_, sending_, receiving_);
  if (verdict.allowed()) return true;
  account_.note_mismatch();
  context_.ledger.record_decision(
      Event{.kind = Event::Kind::name,
            .host = host ? host->to_string() : std::string(claim.host.substr(0, 255)),
            .port = port.value_or(flow_.destination.port),
            .transport = policy::Transport::tcp_tunnel,
            .detail = "inside a flow to " + flow_.destination.to_string()}
          .with(verdict));
  return false;
}

void Upstream::refuse_name(std::string_view named, std::string detail) {
  account_.note_mismatch();
  Event event = Event::about(flow_.destination, Event::Kind::name);
  if (!named.empty()) event.host = named.substr(0, 255);
  event.detail = std::move(detail);
  context_.ledger.record_decision(event.with({Reason::name_mismatch}));
}

bool Upstream::admit_unreadable() {
  const policy::Verdict verdict = context_.judge.admit_name_in_flow(flow_, std::nullopt);
  if (verdict.allowed()) return true;
  account_.note_mismatch();
  Event event = Event::about(flow_.destination, Event::Kind::name);
  event.detail = "a TLS hello or HTTP request was malformed, ambiguous or too large";
  context_.ledger.record_decision(event.with(verdict));
  return false;
}

}  // namespace pvisor::engine
