#include "pvisor/engine/http2/bridge.hpp"
#include "pvisor/engine/http2/server.hpp"

namespace pvisor::engine {
namespace {

/// Puts a bridge between two pumps.
class Http2Connection final : public Operation, MemoryStream::Peer, Pump::Observer, FlowTable::Member {
 public:
  Http2Connection(HttpServer& server, RequestHandler handler, Stream& client, OpenOrigin origin,
                  Callback done)
      : Member(server.context.flows),
        context_(server.context),
        done_(std::move(done)),
        bridge_(std::move(handler), origin.tls, [this] { flush(); }),
        origin_(&server.origins.add(context_, std::move(origin.server), origin.tls, origin_side_)),
        pump_(context_.reactor, client, stream_, *this, context_.limits.delivery_stall) {
    origin_->start();
    context_.flows.finishing() ? on_workload_exit() : pump_.advance();
    flush();
  }
  ~Http2Connection() override {
    if (origin_ != nullptr) origin_->let_go();
  }

 private:
  struct OriginSide final : OriginConnection::Owner {
    explicit OriginSide(Http2Connection& owner) : connection(owner) {}
    std::size_t on_data(Bytes data) override { return connection.receive(connection.bridge_.origin(), data); }
    void on_finished() override { connection.lose_origin(); }
    void on_sent() override { connection.flush(); }
    bool is_full() const override { return connection.must_wait(true); }
    void on_origin_failed(const std::string& /*why*/) override {
      connection.origin_ = nullptr;
      connection.lose_origin();
    }
    Http2Connection& connection;
  };

  std::size_t on_data(Bytes data) override { return receive(bridge_.client(), data); }
  void on_sent() override { flush(); }
  bool is_full() const override { return must_wait(false); }
  std::size_t unforwarded() const override { return bridge_.held_from_client(); }
  void on_workload_exit() override { pump_.workload_exited(); }

  /// A client that has closed sends no more window updates, so only what it has sent can be finished.
  void on_finished() override {
    client_has_finished_ = true;
    flush();
  }

  void on_ended(Pump::Outcome outcome) override {
    if (outcome == Pump::Outcome::stalled) ++context_.ledger.counters().undelivered_flows;
    if (origin_ != nullptr) std::exchange(origin_, nullptr)->close_when_delivered();
    done_();
  }

  /// With no memory to spare, only the side that holds more waits: the other's window updates must be read.
  bool must_wait(bool is_origin) const {
    const std::size_t from_origin = bridge_.held_from_origin();
    const std::size_t from_client = bridge_.held_from_client();
    return context_.budget.exhausted() && std::max(from_origin, from_client) > Budget::smallest_window &&
           is_origin == (from_origin > from_client);
  }

  std::size_t receive(Http2Session& session, Bytes data) {
    session.receive(data);
    flush();
    return data.size();
  }

  void lose_origin() {
    if (origin_ != nullptr) std::exchange(origin_, nullptr)->close(false);
    bridge_.on_origin_lost();
    flush();
  }

  /// Sending to one side can open a window for the other, and either pump may call back.
  void flush() {
    again_ = true;
    if (std::exchange(is_flushing_, true)) return;
    while (std::exchange(again_, false) && !pump_.has_ended()) {
      const std::size_t most = std::min(Block::bulk_size, context_.budget.window());
      const std::size_t held = bridge_.held_from_client();
      bridge_.client().send(stream_.output, most);
      ByteQueue to_origin;
      if (origin_ != nullptr && origin_->unsent() < most) bridge_.origin().send(to_origin, most);
      again_ = !to_origin.empty() || held != bridge_.held_from_client();
      if (origin_ != nullptr) origin_->send(to_origin);
      if (origin_ != nullptr && bridge_.origin().is_over() && origin_->unsent() == 0) lose_origin();
      if (bridge_.client().is_over() || (client_has_finished_ && bridge_.held_from_client() == 0)) end_soon();
      charge_.set(bridge_.held_from_client() + bridge_.held_from_origin());
      stream_.flush();
    }
    is_flushing_ = false;
  }

  /// A client that ignores the end of our side is not waited for.
  void end_soon() {
    stream_.finish();
    if (!linger_.running())
      linger_.start(std::chrono::seconds(5),
                    [this] { stream_.output.empty() ? pump_.close(false) : end_soon(); });
  }

  FlowContext& context_;
  Callback done_;
  Budget::Charge charge_{context_.budget};
  Http2Bridge bridge_;
  MemoryStream stream_{context_.budget, *this};
  OriginSide origin_side_{*this};
  OriginConnection* origin_;
  bool client_has_finished_ = false;
  bool is_flushing_ = false;
  bool again_ = false;
  Pump pump_;
  Timer linger_{context_.reactor};
};

}  // namespace

Pending serve_http2(HttpServer& server, RequestHandler handler, Stream& client, OpenOrigin origin,
                    Callback done) {
  return std::make_unique<Http2Connection>(server, std::move(handler), client, std::move(origin),
                                           std::move(done));
}

}  // namespace pvisor::engine
