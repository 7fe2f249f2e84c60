#pragma once

#include "pvisor/engine/http/exchange.hpp"
#include "pvisor/engine/http/server.hpp"
#include "pvisor/event/task_set.hpp"

namespace pvisor::engine {

/// One client's connection: one request at a time, each to wherever the handler sends it. It does no I/O. One
/// pump joins it to the client, and another to the origin.
class HttpConnection final : public Operation,
                             MemoryStream::Peer,
                             HttpReader::Handler,
                             Pump::Observer,
                             FlowTable::Member {
 public:
  HttpConnection(HttpServer& server, RequestHandler handler, Stream& client, std::optional<OpenOrigin> origin,
                 Callback done);
  ~HttpConnection() override;

 private:
  /// Passes on what the origin does.
  struct OriginSide final : OriginConnection::Owner {
    explicit OriginSide(HttpConnection& owner) : connection(owner) {}

    std::size_t on_data(Bytes data) override { return connection.on_response_data(data); }
    void on_finished() override { connection.on_origin_finished(); }
    void on_sent() override { connection.stream_.flush(); }
    bool is_full() const override { return !connection.stream_.output.empty(); }
    void on_origin_failed(const std::string& why) override { connection.on_origin_failed(why); }

    HttpConnection& connection;
  };

  struct Buffering {
    BufferBody plan;
    HttpHead head;
    std::size_t head_size;
    std::string body;
  };

  enum class State {
    serving,
    tunnelling,  ///< The connection becomes a tunnel, once the client has our last response.
    closing,     ///< Nothing more is served.
  };

  // From the client.
  std::size_t on_data(Bytes data) override;
  void on_finished() override;
  void on_sent() override;
  std::size_t unforwarded() const override;
  void on_ended(Pump::Outcome outcome) override;
  void on_workload_exit() override;
  bool wants_input() const;

  // The requests in that.
  HttpReader::Next on_head(HttpHead& head) override;
  void on_body(Bytes piece) override;
  bool on_end() override;

  void forward(Forward plan, HttpHead head);
  void find_origin(DialRequest request, bool tls);
  void dial(DialRequest request, bool tls);
  void on_dialled(Dialled dialled, const policy::Destination& destination, bool tls);

  // From the origin.
  std::size_t on_response_data(Bytes data);
  void on_origin_finished();
  void on_origin_failed(const std::string& why);
  void conclude_exchange(bool origin_said_more);
  void fail_exchange(const std::string& why);

  void reply(const HttpReply& answer);
  void start_tunnel();
  void close_origin(bool reset = false);
  void stop_serving();
  void close_if_lingering();
  void flush();

  HttpServer& server_;
  RequestHandler handler_;
  Stream& client_;
  Callback done_;
  Budget::Charge charge_;
  HttpReader reader_{HttpReader::Side::requests, *this};
  MemoryStream stream_;
  State state_ = State::serving;
  bool client_finished_ = false;

  std::optional<Buffering> buffering_;
  std::optional<Exchange> exchange_;
  Pending dial_;
  Instant dial_start_;
  OriginSide origin_side_{*this};
  OriginConnection* origin_ = nullptr;
  bool origin_is_reused_ = false;
  bool responded_ = false;

  Pump pump_;
  std::optional<UpstreamStream> tunnel_server_;
  Pending tunnel_;
  bool awaits_approval_ = false;
  Timer timer_;
  Lifetime lifetime_;
};

}  // namespace pvisor::engine
