#include "pvisor/egress/egress.hpp"

#include "dns_stream.hpp"
#include "pvisor/base/error.hpp"

namespace pvisor::egress {

using record::Event;

Slot::Slot(Egress& egress) {
  if (egress.flows_ >= egress.limits_.flows) return;
  ++egress.flows_;
  egress_.reset(&egress);
}

void Slot::Release::operator()(Egress* egress) const {
  --egress->flows_;
  egress->check_finished();
}

/// One request on its way through the gate and the connector.
class Egress::Dial final : public Operation {
 public:
  Dial(Egress& egress, Request request, OnOpened done)
      : egress_(egress),
        destination_(request.destination),
        for_gateway_(request.for_gateway),
        done_(std::move(done)),
        slot_(egress) {
    egress_.dials_.insert(this);
    if (!slot_) {
      refuse({{Reason::flow_limit}});
      return;
    }
    egress_.gate_.authorize(
        request, lifeline_.guard([this](Gate::Decision decision) { proceed(std::move(decision)); }));
  }

  ~Dial() override {
    egress_.dials_.erase(this);
    if (permit_ && !settled_)
      note({permit_->verdict(), ECANCELED, "the guest gave up before the upstream answered"});
  }

  void refuse(Refusal refusal) {
    if (settled_) return;
    note(refusal);
    connecting_.reset();
    slot_ = {};
    egress_.reactor_.post(lifeline_.guard([this, refusal = std::move(refusal)] {
      std::exchange(done_, nullptr)({nullptr, refusal});
    }));
  }

  /// Stops a connect that the policy no longer allows.
  void reconsider(const policy::Judge& judge) {
    if (!permit_) return;
    auto denial = judge.explicit_denial(destination_);
    for (const Endpoint& endpoint :
         permit_->parent() != nullptr ? std::span<const Endpoint>() : permit_->endpoints()) {
      if (!denial)
        denial =
            judge.explicit_denial({policy::Host(endpoint.address), endpoint.port, destination_.transport});
    }
    if (denial) refuse({*denial});
  }

 private:
  void proceed(Gate::Decision decision) {
    if (settled_) return;
    if (auto* refusal = std::get_if<Refusal>(&decision)) return refuse(std::move(*refusal));
    permit_ = std::move(std::get<Permit>(decision));
    // A rule may have been added while the parent proxy was looked up.
    if (permit_->parent() != nullptr) reconsider(egress_.gate_.judge());
    if (settled_) return;
    connecting_ = egress_.connector_->connect(*permit_, [this](Connection connection) {
      if (!connection.socket) {
        address_ = connection.endpoint.address.to_string();
        return refuse({permit_->verdict(), connection.error_number, std::move(connection.error)});
      }
      settled_ = true;
      std::exchange(done_, nullptr)(
          {std::make_unique<Upstream>(egress_, std::move(slot_), std::move(connection), *permit_)});
    });
  }

  void note(const Refusal& refusal) {
    settled_ = true;
    Event event = Event::about(destination_);
    event.verdict = refusal.verdict.allowed() ? Event::Verdict::failed : Event::Verdict::denied;
    event.reason = refusal.verdict.denial;
    event.rule = refusal.verdict.rule;
    event.by_layer = refusal.verdict.by_layer;
    event.error = refusal.error;
    event.address = address_;
    event.by_gateway = for_gateway_;
    event.address_hidden = !address_.empty() && permit_->parent() != nullptr;
    egress_.ledger_.decide(std::move(event));
  }

  Egress& egress_;
  policy::Destination destination_;
  bool for_gateway_;
  OnOpened done_;
  Slot slot_;
  std::optional<Permit> permit_;
  Pending connecting_;
  std::string address_;
  bool settled_ = false;
  Lifeline lifeline_;
};

/// Joins a flow to one of our own services with a socket pair, so that it is relayed like any other.
class Egress::ServiceDial final : public Operation {
 public:
  ServiceDial(Egress& egress, std::function<void(Fd)> service, OnOpened done) {
    egress.reactor_.post(lifeline_.guard([&egress, service = std::move(service), done = std::move(done)] {
      Slot slot(egress);
      if (!slot) return done({nullptr, {{Reason::flow_limit}}});
      std::array<int, 2> ends{};
      if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) < 0) {
        return done({nullptr, {{}, errno, error_text(errno)}});
      }
      service(Fd(ends[0]));
      done({std::make_unique<Upstream>(egress, std::move(slot), Watch(egress.reactor_, Fd(ends[1])))});
    }));
  }

 private:
  Lifeline lifeline_;
};

Egress::Egress(Reactor& reactor, record::Ledger& ledger, Outside outside, const Limits& limits,
               policy::Policy policy, dns::Answers answers)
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

Pending Egress::dial(Request request, OnOpened done) {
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

Request Egress::interpret(const Endpoint& endpoint, policy::Transport transport) {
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
  reactor_.post(lifeline_.guard([this] {
    if (flows_ == 0 && on_finished_) std::exchange(on_finished_, nullptr)();
  }));
}

}  // namespace pvisor::egress
