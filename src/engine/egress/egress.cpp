#include "pvisor/engine/egress/egress.hpp"

#include "dial.hpp"
#include "pvisor/engine/dns/dns_stream.hpp"

namespace pvisor::engine {

Slot::Slot(Egress& egress) {
  if (egress.flows_ >= egress.limits_.flows) return;
  ++egress.flows_;
  egress_.reset(&egress);
}

void Slot::Release::operator()(Egress* egress) const {
  --egress->flows_;
  egress->check_finished();
}

Egress::Egress(Reactor& reactor, record::Ledger& ledger, Outside outside, const Limits& limits,
               policy::Policy policy, control::DnsAnswers answers)
    : reactor_(reactor),
      ledger_(ledger),
      limits_(limits),
      budget_(limits.buffer_bytes),
      connector_(std::move(outside.connector)),
      gate_(reactor, std::move(outside.resolver), std::move(outside.own_addresses), limits),
      nameserver_(gate_, ledger, limits, answers),
      dns_streams_(reactor),
      dial_deadline_(reactor) {
  for (const policy::Limit& limit : policy.run.limits) limits_in_force_.push_back({limit});
  for (const policy::Layer& layer : policy.layers) {
    for (const policy::Limit& limit : layer.limits) limits_in_force_.push_back({limit});
  }
  gate_.set_policy(std::move(policy));
}

Pending Egress::dial(DialRequest request, OnOpened done) {
  return std::make_unique<Dial>(*this, std::move(request), std::move(done));
}

Pending Egress::dial(const Endpoint& endpoint, policy::Transport transport, OnOpened done) {
  if (transport != policy::Transport::udp) {
    if (endpoint.port == guest_network::dns_port) {
      return std::make_unique<ServiceDial>(
          *this, [this](Fd stream) { serve_dns(std::move(stream)); }, std::move(done));
    }
    const auto service = services_.find(endpoint.port);
    if (endpoint.address == guest_network::router && service != services_.end()) {
      return std::make_unique<ServiceDial>(*this, service->second, std::move(done));
    }
  }
  return dial(interpret(endpoint, transport), std::move(done));
}

DialRequest Egress::interpret(const Endpoint& endpoint, policy::Transport transport) {
  // The guest's loopback is its own, so the router's address stands in for the host's where a rule names
  // that.
  if (endpoint.address == guest_network::router) {
    if (auto loopback = gate_.judge().host_loopback(endpoint.port, transport)) return {std::move(*loopback)};
  }
  return nameserver_.interpret(endpoint, transport);
}

bool Egress::admits_client(std::size_t open) {
  // Twice the flows, so that a client past their limit is still served, and told why.
  if (open < 2 * limits_.flows) return true;
  ++ledger_.counters().failures;
  return false;
}

void Egress::serve_dns(Fd stream) {
  if (admits_client(dns_streams_.size()))
    dns_streams_.add<DnsStream>(reactor_, nameserver_, std::move(stream));
}

void Egress::change_policy(policy::Policy policy) {
  gate_.set_policy(std::move(policy));
  for (Upstream* upstream : upstreams_) upstream->reconsider(gate_.judge());
  for (Dial* dial : dials_) dial->reconsider(gate_.judge());
}

void Egress::finish(Callback done) {
  finishing_ = true;
  on_finished_ = std::move(done);
  for (Upstream* upstream : upstreams_) upstream->notify(Upstream::Notice::workload_exited);
  dial_deadline_.start(limits_.delivery_stall, [this] {
    for (Dial* dial : dials_) dial->refuse({{}, ETIMEDOUT, "the run ended before the upstream answered"});
  });
  check_finished();
}

void Egress::cut_all() {
  on_finished_ = nullptr;
  for (Upstream* upstream : upstreams_) upstream->close(true);
}

void Egress::check_finished() {
  if (flows_ > 0 || !on_finished_) return;
  reactor_.post(lifetime_.guard([this] {
    if (flows_ == 0 && on_finished_) std::exchange(on_finished_, nullptr)();
  }));
}

}  // namespace pvisor::engine
