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

/// Sees a response on its way to the client, and may change it. Its destruction is the end of the exchange.
class ResponseFilter {
 public:
  virtual ~ResponseFilter() = default;
  /// False to withhold the response.
  virtual bool on_head(HttpHead& head) = 0;
  /// Returns what to pass on. All that it returns must add up to as many bytes as it was given.
  virtual std::string on_body(std::string_view piece) = 0;
  virtual std::string on_end() = 0;
  virtual void on_failure(const HttpReply& reply) = 0;
};

/// Send the request, with its head as the service left it.
struct Forward {
  DialRequest request;
  bool tls = false;
  std::unique_ptr<ResponseFilter> tap;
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
using HttpService = std::function<RequestPlan(HttpHead&)>;

/// A line of plain text.
HttpReply text_reply(unsigned status, std::string_view message);
/// Whether a credential is the expected one, in a time that doesn't tell how close it was.
bool is_secret(std::string_view offered, std::string_view secret);

}  // namespace pvisor::engine
