#pragma once

#include "pvisor/base/error.hpp"
#include "pvisor/engine/egress/egress.hpp"

namespace pvisor::engine {

/// One request on its way through the gate and the connector.
class Egress::Dial final : public Operation {
 public:
  Dial(Egress& egress, DialRequest request, OnOpened done)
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
        request, lifetime_.guard([this](Gate::Decision decision) { proceed(std::move(decision)); }));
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
    egress_.reactor_.post(lifetime_.guard([this, refusal = std::move(refusal)] {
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
    record::Event event = record::Event::about(destination_);
    event.verdict =
        refusal.verdict.allowed() ? record::Event::Outcome::failed : record::Event::Outcome::denied;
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
  Lifetime lifetime_;
};

/// Joins a flow to one of our own services with a socket pair, so that it is relayed like any other.
class Egress::ServiceDial final : public Operation {
 public:
  ServiceDial(Egress& egress, std::function<void(Fd)> service, OnOpened done) {
    egress.reactor_.post(lifetime_.guard([&egress, service = std::move(service), done = std::move(done)] {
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
  Lifetime lifetime_;
};

}  // namespace pvisor::engine
