#pragma once

#include <unordered_map>

#include "pvisor/engine/http/handler.hpp"
#include "pvisor/engine/http2/session.hpp"

namespace pvisor::engine {

/// Joins a client's HTTP/2 connection to an origin's, stream by stream, through a handler and its filters.
/// Each side's windows open only as the other takes the data. It does no I/O.
class Http2Bridge {
 public:
  /// `on_news` is called when there is more to send, other than after a call of ours.
  Http2Bridge(RequestHandler handler, bool tls, Callback on_news)
      : handler_(std::move(handler)), tls_(tls), on_news_(std::move(on_news)) {}

  Http2Session& client() { return client_; }
  Http2Session& origin() { return origin_; }
  /// What has come whole is still delivered.
  void on_origin_lost();
  /// Whether no request is under way.
  bool is_idle() const { return calls_.empty(); }
  /// Of bodies, from each side.
  std::size_t held_from_client() const { return held_from_client_; }
  std::size_t held_from_origin() const { return held_from_origin_; }

 private:
  using Id = Http2Session::Id;
  using Outgoing = Http2Session::Outgoing;

  /// A request and its response.
  struct Call {
    Id client_id = 0;
    Id origin_id = 0;  // 0 unless that stream is open.
    HttpHead head;     // Until it is sent.
    std::optional<BufferBody> buffering;
    FilterChain filters;
    Outgoing to_origin;
    std::size_t unconsumed = 0;  // Of `to_origin`.
    bool takes_request = true;
    /// The response's body waits here, and is filtered only as the client can take it, since it may grow.
    Outgoing from_origin;
    Id source_id = 0;  // The stream that it came on.
    Outgoing to_client;
    bool has_responded = false;
    std::optional<std::uint32_t> loss;  // Why the response was cut short.
    bool is_delivering = false;         // The client is done with it, and the origin is not.
  };

  struct ClientSide final : Http2Session::Handler {
    explicit ClientSide(Http2Bridge& owner) : bridge(owner) {}
    void on_head(Id stream, HttpHead head, bool ends_stream) override;
    void on_data(Id stream, Bytes data) override;
    void on_end(Id stream) override;
    void on_closed(Id stream, std::uint32_t error) override;
    void on_going_away() override {}
    Outgoing* outgoing(Id stream) override;
    void on_taken(Id /*stream*/, std::size_t /*size*/) override {}
    Call* find(Id stream) const;
    Http2Bridge& bridge;
  };

  struct OriginSide final : Http2Session::Handler {
    explicit OriginSide(Http2Bridge& owner) : bridge(owner) {}
    void on_head(Id stream, HttpHead head, bool ends_stream) override;
    void on_data(Id stream, Bytes data) override;
    void on_end(Id stream) override;
    void on_closed(Id stream, std::uint32_t error) override;
    void on_going_away() override { bridge.client_.go_away(); }
    Outgoing* outgoing(Id stream) override;
    void on_taken(Id stream, std::size_t size) override;
    Call* find(Id stream) const;
    Http2Bridge& bridge;
  };

  void forward(Call& call, Forward plan);
  void send_request(Call& call);
  void reply(Call& call, const HttpReply& answer);
  void release_request(Call& call, std::size_t size);
  void drop_request(Call& call);
  void leave_origin(Call& call);
  void lose_response(Call& call, std::uint32_t error);

  RequestHandler handler_;
  bool tls_;
  Callback on_news_;
  std::unordered_map<Id, Call> calls_;
  std::unordered_map<Id, Call*> by_origin_id_;
  std::size_t held_from_client_ = 0;
  std::size_t held_from_origin_ = 0;
  bool has_origin_ = true;
  ClientSide client_side_{*this};
  OriginSide origin_side_{*this};
  Http2Session client_{Http2Session::Role::server, client_side_};
  Http2Session origin_{Http2Session::Role::client, origin_side_};
  Lifetime lifetime_;
};

}  // namespace pvisor::engine
