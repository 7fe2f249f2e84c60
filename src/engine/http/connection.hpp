#pragma once

#include "exchange.hpp"
#include "pvisor/engine/http/server.hpp"
#include "pvisor/stream/progress.hpp"

namespace pvisor::engine {

/// One client's connection: one request at a time, each to wherever the service sends it.
///
/// Every event leads to `advance`, which moves what can be moved. Neither side is read while the other has a
/// window's worth waiting.
class HttpConnection final : HttpReader::Handler {
 public:
  HttpConnection(HttpServer& server, Fd client, Callback leave);

  void cancel_pending_tunnel();

 private:
  HttpReader::Next on_head(HttpHead& head) override;
  void on_body(Bytes piece) override;
  bool on_end() override;

  void forward(Forward plan, HttpHead head);
  void open_tunnel(DialRequest request);
  void on_opened(Opened opened, const policy::Destination& destination, bool tls);
  void on_notice(Upstream::Notice notice);

  void advance();
  bool wants_input() const;
  bool read_client();
  void take_input(Bytes data);
  bool write_origin();
  bool read_origin();
  void conclude_exchange(Bytes rest);
  bool write_client();

  void reply(const HttpReply& answer);
  void fail_exchange(const std::string& why);
  void become_tunnel(std::unique_ptr<Upstream> upstream);
  void close_when_delivered();
  void close(bool reset);

  HttpServer& server_;
  Watch client_;
  Callback leave_;
  Budget::Charge charge_;
  HttpReader reader_{HttpReader::Side::requests, *this};
  ByteQueue unread_;  // Came after the request in hand.
  ByteQueue to_client_;

  struct Buffering {
    BufferBody plan;
    HttpHead head;
    std::size_t head_size;
    std::string body;
  };
  std::optional<Buffering> buffering_;
  std::optional<Exchange> exchange_;
  Pending dial_;
  std::optional<Origin> origin_;
  Pending tunnel_;

  bool client_readable_ = true;
  bool origin_readable_ = false;
  bool origin_writable_ = true;
  bool origin_is_reused_ = false;
  bool responded_ = false;
  bool closing_ = false;      // Nothing more is served; the connection ends when `to_client_` is sent.
  bool failing_ = false;      // Likewise, and then with a reset.
  bool client_gone_ = false;  // Only what it sent still matters.
  bool origin_was_reset_ = false;
  Progress progress_;
  Timer deadline_;
  Lifetime lifetime_;
};

}  // namespace pvisor::engine
