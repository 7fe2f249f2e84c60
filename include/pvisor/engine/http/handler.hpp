#pragma once

#include <functional>
#include <memory>
#include <variant>

#include "pvisor/engine/egress/gate.hpp"
#include "pvisor/engine/message/http_reader.hpp"

/// What the explicit proxy and the gateway share: an HTTP/1 server that passes requests on. They decide where
/// a request goes, and a HttpConnection moves it.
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
  /// False to withhold the response.
  virtual bool on_response_head(HttpHead& /*head*/) { return true; }
  /// Returns what to pass on. All that it returns must add up to as many bytes as it was given.
  virtual std::string on_response_body(std::string piece) { return piece; }
  /// Returns what it has held back.
  virtual std::string on_response_end() { return {}; }
  virtual void on_failure(const HttpReply& /*reply*/) {}
};
using FilterChain = std::vector<std::unique_ptr<HttpFilter>>;

/// Send the request, with its head as the handler left it.
struct Forward {
  DialRequest request;
  bool tls = false;
  FilterChain filters;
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
