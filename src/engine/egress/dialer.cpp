#include "pvisor/engine/egress/dialer.hpp"

namespace pvisor::engine {
namespace {

class Dial final : public Operation, FlowTable::Member {
 public:
  Dial(FlowContext& context, Gate& gate, Connector& connector, DialRequest request, Dialer::Done done)
      : Member(context.flows),
        context_(context),
        gate_(gate),
        connector_(connector),
        request_(std::move(request)),
        done_(std::move(done)),
        slot_(context.flows.take_flow()),
        deadline_(context.reactor) {
    if (context.flows.finishing()) on_workload_exit();
    if (slot_) {
      gate.authorize(request_,
                     lifetime_.guard([this](Gate::Decision decision) { proceed(std::move(decision)); }));
    } else {
      refuse({{Reason::flow_limit}});
    }
  }

  /// The guest gave up. If it was waiting for a person's answer, that is still a denial.
  ~Dial() override {
    if (settled_) return;
    const policy::Verdict verdict =
        context_.judge.admit(request_.destination, request_.grant ? &*request_.grant : nullptr);
    record({verdict, ECANCELED,
            permit_ || verdict.allowed() ? "the guest gave up before the upstream answered" : ""});
  }

 private:
  void on_policy_change() override {
    if (permit_) proceed(gate_.reconsider(*permit_));
  }

  void on_workload_exit() override {
    deadline_.start(context_.limits.delivery_stall, [this] {
      refuse({{}, ETIMEDOUT, "the run ended before the upstream answered"});
    });
  }

  void proceed(Gate::Decision decision) {
    if (settled_) return;
    if (auto* refusal = std::get_if<Refusal>(&decision)) return refuse(std::move(*refusal));
    const bool is_under_way =
        permit_ && permit_->endpoints().size() == std::get<Permit>(decision).endpoints().size();
    permit_ = std::move(std::get<Permit>(decision));
    if (!is_under_way)
      connecting_ = connector_.connect(
          *permit_, [this](Connection connection) { on_connection(std::move(connection)); });
  }

  void on_connection(Connection connection) {
    const IpAddress address = connection.endpoint.address;
    dialled_ = address;
    if (!connection.socket)
      return refuse({permit_->verdict(), connection.error_number, std::move(connection.error)});
    settled_ = true;
    const bool direct = permit_->parent() == nullptr;
    policy::AllowedFlow flow = permit_->flow();
    if (direct) flow.addresses = {address};
    auto upstream =
        std::make_unique<Upstream>(context_, std::move(slot_), std::move(connection.socket), std::move(flow),
                                   event_for(permit_->verdict()), direct && gate_.is_private(address));
    if (!connection.is_tunnel) upstream->requests_go_to = permit_->parent();
    std::exchange(done_, nullptr)({std::move(upstream)});
  }

  void refuse(Refusal refusal) {
    if (settled_) return;
    record(refusal);
    connecting_.reset();
    slot_.reset();
    context_.reactor.post(lifetime_.guard([this, refusal = std::move(refusal)] {
      std::exchange(done_, nullptr)({nullptr, refusal});
    }));
  }

  record::Event event_for(const policy::Verdict& verdict) const {
    record::Event event = record::Event::about(request_.destination);
    event.with(verdict).by_gateway = request_.for_gateway;
    if (!dialled_) return event;
    event.address = dialled_->to_string();
    event.address_hidden = permit_->parent() != nullptr || policy::synthetic_range.contains(*dialled_);
    return event;
  }

  void record(const Refusal& refusal) {
    settled_ = true;
    record::Event event = event_for(refusal.verdict);
    if (refusal.verdict.allowed()) event.verdict = record::Event::Outcome::failed;
    event.error = refusal.error;
    event.source = request_.source;
    event.address_of = refusal.address_of;
    event.by_parent = refusal.verdict.allowed() && permit_ && permit_->parent() != nullptr &&
                      refusal.error_number != ECANCELED;
    context_.ledger.record_decision(std::move(event));
  }

  FlowContext& context_;
  Gate& gate_;
  Connector& connector_;
  DialRequest request_;
  Dialer::Done done_;
  FlowTable::Slot slot_;
  std::optional<Permit> permit_;
  Pending connecting_;
  std::optional<IpAddress> dialled_;
  bool settled_ = false;
  Timer deadline_;
  Lifetime lifetime_;
};

}  // namespace

Pending Dialer::dial(DialRequest request, Done done) {
  return std::make_unique<Dial>(context_, gate_, *connector_, std::move(request), std::move(done));
}

}  // namespace pvisor::engine
