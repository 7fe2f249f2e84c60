#pragma once

#include <functional>
#include <memory>
#include <variant>

#include "pvisor/engine/egress/gate.hpp"
#include "pvisor/engine/http/body_piece.hpp"
#include "pvisor/engine/message/http_reader.hpp"

/// What the explicit proxy, the gateway and flows whose TLS is ended share. A handler decides where a request
/// goes and through which filters, and a connection of either HTTP version moves it.
namespace pvisor::engine {

/// An answer of our own. The connection closes after it.
struct HttpReply {
  unsigned status = 0;
  std::string body;
  std::vector<HttpField> fields;
};

/// Sees one exchange on its way, and may change it. Each filter of a chain gets what the one before it passed
/// on. Its destruction is the end of the exchange.
class HttpFilter {
 public:
  virtual ~HttpFilter() = default;

  /// As it will be sent, with the hop-by-hop fields renewed.
  virtual void on_request_head(HttpHead& /*head*/) {}
  virtual void on_request_body(std::string_view /*piece*/) {}
  /// False to withhold the response. A filter that will change the body's length calls `forget_length`.
  virtual bool on_response_head(HttpHead& /*head*/) { return true; }
  virtual void on_response_body(BodyPiece& /*piece*/) {}
  /// Returns what it has held back.
  virtual std::string on_response_end() { return {}; }
  virtual void on_response_trailers(HttpHead& /*trailers*/) {}
  /// The most of the body to give it at once, since that may grow.
  virtual std::size_t largest_piece() const { return SIZE_MAX; }
  /// Whether it found the body damaged, or cut short.
  virtual bool has_failed() const { return false; }
  // After an upgrade to WebSocket.
  virtual void on_client_message(std::string_view /*piece*/, bool /*is_last*/) {}
  virtual void on_server_message(BodyPiece& /*piece*/, bool /*is_last*/) {}
  virtual void on_failure(const HttpReply& /*reply*/) {}
};
/// Each call goes to every filter in turn.
struct FilterChain : std::vector<std::unique_ptr<HttpFilter>> {
  void request_head(HttpHead& head) const;
  void request_body(std::string_view piece) const;
  bool response_head(HttpHead& head) const;
  BodyPiece response_body(std::string_view text) const;
  std::string response_end() const;
  void response_trailers(HttpHead& trailers) const;
  std::size_t largest_piece() const;
  bool has_failed() const;
  void failure(const HttpReply& reply) const;
};

/// Send the request, with its head as the handler left it.
struct Forward {
  DialRequest request;
  bool tls = false;
  FilterChain filters;
  /// If it is set, nothing is sent until it has called back, later: with a refusal, or with nothing.
  std::function<void(std::function<void(std::optional<HttpReply>)>)> await_approval;
};

/// Answer 200 once connected, and relay bytes from then on.
struct OpenTunnel {
  DialRequest request;
};

/// Read the whole body first, and then decide.
struct BufferBody {
  std::size_t limit = 0;
  std::function<std::variant<HttpReply, Forward>(HttpHead&, const std::string& body)> decide;
};

using RequestPlan = std::variant<HttpReply, Forward, OpenTunnel, BufferBody>;
using RequestHandler = std::function<RequestPlan(HttpHead&)>;

/// A line of plain text.
HttpReply text_reply(unsigned status, std::string_view message);
/// Whether a credential is the expected one, in a time that doesn't tell how close it was.
bool is_secret(std::string_view offered, std::string_view secret);

}  // namespace pvisor::engine
