#pragma once

#include "pvisor/engine/flow/upstream.hpp"
#include "pvisor/stream/pump.hpp"

namespace pvisor::engine {

/// An upstream as a stream, which may be wrapped in TLS. The stream owns the upstream.
struct UpstreamStream {
  UpstreamStream(FlowContext& context, std::unique_ptr<Upstream> socket);

  Upstream* upstream;
  std::unique_ptr<Stream> stream;
};

/// One TCP flow: pumps between a client and its upstream, has the names inside judged, and records its end.
class Relay final : public Operation, Pump::Observer, FlowTable::Member {
 public:
  enum class Names {
    inspected,
    not_inspected,  ///< We wrote every head in it ourselves.
  };
  /// Must not destroy the relay.
  using OnEnded = std::function<void(Pump::Outcome)>;

  Relay(FlowContext& context, Stream& client, UpstreamStream server, Names names, OnEnded on_ended);
  /// Counts the flow as undelivered, if it is ended with bytes still on their way out.
  ~Relay() override;

  void start();
  void close(bool reset) { pump_.close(reset); }
  const Stream& server() const { return *server_.stream; }
  Upstream& upstream() const { return *server_.upstream; }
  /// Stops, and hands the server's end on.
  UpstreamStream release();

 private:
  bool on_outbound(Bytes data) override;
  void on_inbound(Bytes data) override;
  void on_ended(Pump::Outcome outcome) override;
  void on_workload_exit() override { pump_.workload_exited(); }
  void note_undelivered(std::string_view why);

  FlowContext& context_;
  UpstreamStream server_;
  std::unique_ptr<Inspector> inspector_;
  bool claim_denied_ = false;
  bool has_named_host_ = false;
  Budget::Charge charge_;
  OnEnded on_ended_;
  Pump pump_;
};

/// Relays the flow or, where the policy says so, reads its requests. As a Service does, it calls `done` at
/// the end.
Pending carry_flow(FlowContext& context, Stream& client, UpstreamStream server, Callback done);

}  // namespace pvisor::engine
