#include "pvisor/engine/proxy/proxy.hpp"

#include "pvisor/url/url.hpp"

namespace pvisor::engine {
namespace {

using policy::Transport;

struct Proxy {
  record::Ledger& ledger;
  const policy::Judge& judge;
  RequestGate& gate;
  std::string authorization;
  std::uint16_t own_port;
  RequestHandler own_handler;

  RequestPlan operator()(HttpHead& head) const {
    const bool connect = head.method == "CONNECT";
    const auto url = connect ? Url::parse_authority(head.target) : Url::parse(head.target);
    const bool to_self =
        url ? url->host == policy::Host(loopback_v4) && url->port == own_port : head.target.starts_with('/');
    if (to_self && !connect && own_handler) {
      if (url) head.target = url->path;
      return own_handler(head);
    }
    if (!is_secret(head.field("Proxy-Authorization").value_or(""), authorization)) {
      HttpReply reply = text_reply(407, "this proxy serves one run; use the address in its HTTP_PROXY");
      reply.fields.push_back({"Proxy-Authenticate", "Basic realm=\"pvisor\""});
      return reply;
    }
    ++ledger.counters().requests_seen;
    if (!url)
      return text_reply(400,
                        connect ? "CONNECT takes HOST:PORT" : "a proxy takes an absolute http or https URL");
    ++(connect ? ledger.counters().connect_requests : ledger.counters().absolute_http_requests);
    if (!url->host) return refuse_name(*url);
    if (connect) {
      if (head.chunked || head.length.value_or(0) != 0) return text_reply(400, "CONNECT takes no body");
      return OpenTunnel{{{*url->host, url->port}}};
    }
    // The URL is what gets judged, so it is also what the origin is told.
    head.set("Host", url->authority);
    head.target = url->path;
    const policy::Destination destination{*url->host, url->port,
                                          url->tls ? Transport::https : Transport::http};
    if (judge.terminates(destination)) return gate.plan(destination, url->tls, head);
    return Forward{{destination}, url->tls};
  }

  HttpReply refuse_name(const Url& url) const {
    ledger.record_decision({.host = url.authority.substr(0, 255),
                            .verdict = record::Event::Outcome::denied,
                            .reason = Reason::invalid_name});
    return text_reply(403, url.authority + " is denied: invalid-name");
  }
};

}  // namespace

RequestHandler make_proxy(FlowContext& context, RequestGate& gate, std::string_view password,
                          std::uint16_t own_port, RequestHandler own_handler) {
  return Proxy{context.ledger, context.judge,
               gate,           basic_authorization("pvisor:" + std::string(password)),
               own_port,       std::move(own_handler)};
}

}  // namespace pvisor::engine
