#include "pvisor/engine/flow/relay.hpp"

#include "absolute_requests.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/stream/socket_stream.hpp"

namespace pvisor::engine {

UpstreamStream::UpstreamStream(FlowContext& context, std::unique_ptr<Upstream> socket)
    : upstream(socket.get()),
      stream(std::make_unique<SocketStream>(context.reactor, context.budget, std::move(socket))) {
  if (upstream->requests_go_to != nullptr)
    stream = as_absolute_requests(context, *upstream, std::move(stream));
}

Relay::Relay(FlowContext& context, Stream& client, UpstreamStream server, Names names, OnEnded on_ended)
    : Member(context.flows),
      context_(context),
      server_(std::move(server)),
      charge_(context.budget),
      on_ended_(std::move(on_ended)),
      pump_(context.reactor, client, *server_.stream, *this, context.limits.delivery_stall) {
  if (names == Names::not_inspected) return;
  inspector_ = std::make_unique<Inspector>([this](const Claim& claim) {
    claim_denied_ = !upstream().admit_claim(claim);
    has_named_host_ = true;
    return !claim_denied_;
  });
}

Pending carry_flow(FlowContext& context, Stream& client, UpstreamStream server, Callback done) {
  if (context.judge.terminates(server.upstream->destination()))
    return context.terminate(client, std::move(server), std::move(done));
  auto relay = std::make_unique<Relay>(context, client, std::move(server), Relay::Names::inspected,
                                       [done = std::move(done)](Pump::Outcome /*outcome*/) { done(); });
  relay->start();
  return relay;
}

Relay::~Relay() {
  if (!pump_.has_ended() && pump_.undelivered() > 0) note_undelivered("the run was ended");
}

void Relay::start() { context_.flows.finishing() ? pump_.workload_exited() : pump_.advance(); }

UpstreamStream Relay::release() {
  pump_.release();
  return std::move(server_);
}

bool Relay::on_outbound(Bytes data) {
  if (!inspector_) return true;
  if (!inspector_->from_client(data) || !context_.budget.admits_head(inspector_->buffered())) {
    if (claim_denied_ || !upstream().admit_unreadable()) return false;
    inspector_.reset();
  }
  charge_.set(inspector_ ? inspector_->buffered() : 0);
  // The inspector holds something for as long as a hello or a head is unfinished.
  const bool names_host =
      inspector_ && !inspector_->has_met_nameless() && (has_named_host_ || charge_.get() > 0);
  if (names_host || !upstream().must_name_host()) return true;
  upstream().refuse_name({},
                         "the flow names no host, and its address is also that of a host with request rules");
  return false;
}

void Relay::on_inbound(Bytes data) {
  if (inspector_) inspector_->from_server(data);
}

void Relay::on_ended(Pump::Outcome outcome) {
  if (outcome == Pump::Outcome::broken) upstream().note_error(server().error());
  if (outcome == Pump::Outcome::stalled)
    note_undelivered(fmt::format("no progress for {} s", context_.limits.delivery_stall.count()));
  on_ended_(outcome);
}

void Relay::note_undelivered(std::string_view why) {
  upstream().note_error(fmt::format("{}; at least {} bytes were not delivered", why, pump_.undelivered()));
  ++context_.ledger.counters().undelivered_flows;
}

}  // namespace pvisor::engine
