#include "pvisor/engine/dispatch/dispatcher.hpp"

#include "pvisor/engine/dns/dns_stream.hpp"
#include "pvisor/engine/flow/relay.hpp"

namespace pvisor::engine {
namespace {

struct Posted final : Operation {
  Posted(Reactor& reactor, Callback work) { reactor.post(lifetime.guard(std::move(work))); }

  Lifetime lifetime;
};

}  // namespace

Pending Backend::serve(Stream& client, Callback done) {
  if (!upstream_) return (*service_)(client, dialled_, std::move(done));
  return carry_flow(*context_, client, UpstreamStream(*context_, std::move(upstream_)), std::move(done));
}

Dispatcher::Dispatcher(FlowContext& context, Dialer& dialer, Nameserver& nameserver)
    : context_(context), dialer_(dialer), nameserver_(nameserver) {
  offer(guest_network::dns_port, make_dns_service(context, nameserver));
}

Pending Dispatcher::connect(const Endpoint& endpoint, Source source, std::function<void(Backend)> done) {
  // DNS is ours at every address.
  const bool may_be_ours =
      endpoint.address == guest_network::router || endpoint.port == guest_network::dns_port;
  if (const auto service = may_be_ours ? services_.find(endpoint.port) : services_.end();
      service != services_.end()) {
    return std::make_unique<Posted>(context_.reactor, [=, this, done = std::move(done)] {
      done(backend_for(service->second, endpoint));
    });
  }
  DialRequest request = nameserver_.interpret(endpoint, policy::Transport::tcp_tunnel);
  request.source = source;
  return dialer_.dial(std::move(request), [this, done = std::move(done)](Dialled dialled) {
    Backend backend;
    backend.context_ = &context_;
    backend.upstream_ = std::move(dialled.upstream);
    done(std::move(backend));
  });
}

Pending Dispatcher::open_udp(const Endpoint& endpoint, Source source, Dialer::Done done) {
  DialRequest request = nameserver_.interpret(endpoint, policy::Transport::udp);
  request.source = source;
  return dialer_.dial(std::move(request), std::move(done));
}

Backend Dispatcher::backend_for(const Service& service, const Endpoint& dialled) {
  Backend backend;
  backend.service_ = &service;
  backend.slot_ = context_.flows.take_client();
  backend.dialled_ = dialled;
  if (!backend) ++context_.ledger.counters().failures;
  return backend;
}

void Dispatcher::note_refused_udp(const Endpoint& endpoint) {
  const policy::Destination destination = nameserver_.interpret(endpoint, policy::Transport::udp).destination;
  const policy::Verdict verdict = context_.judge.admit(destination);
  context_.ledger.record_decision(
      record::Event::about(destination)
          .with(verdict.allowed() ? policy::Verdict{Reason::unsupported_protocol} : verdict));
}

}  // namespace pvisor::engine
