#include "framing.hpp"

#include <boost/beast/http/rfc7230.hpp>
#include <boost/beast/http/status.hpp>
#include <fmt/core.h>

namespace pvisor::engine {

namespace beast = boost::beast;

void renew_hop_fields(HttpHead& head) {
  const std::string upgrade(head.upgrade ? head.field("Upgrade").value_or("") : "");
  Strings named;
  for (const HttpField& field : head.fields) {
    if (!beast::iequals(field.name, "Connection")) continue;
    for (const auto token : beast::http::token_list(field.value)) named.emplace_back(token);
  }
  for (const std::string& name : named) head.remove(name);
  for (const std::string_view name :
       {"Connection", "Proxy-Connection", "Keep-Alive", "Proxy-Authorization", "Proxy-Authenticate", "TE",
        "Trailer", "Transfer-Encoding", "Upgrade"}) {
    head.remove(name);
  }
  if (head.chunked) head.set("Transfer-Encoding", "chunked");
  if (head.length) head.set("Content-Length", std::to_string(*head.length));
  if (head.upgrade) {
    head.set("Upgrade", upgrade);
    head.set("Connection", "upgrade");
  } else if (head.keep_alive != head.version_1_1) {
    head.set("Connection", head.keep_alive ? "keep-alive" : "close");
  }
}

void append_body(ByteQueue& to, std::string_view piece, bool chunked) {
  if (piece.empty()) return;
  if (chunked) to.append(as_bytes(fmt::format("{:x}\r\n", piece.size())));
  to.append(as_bytes(piece));
  if (chunked) to.append(as_bytes("\r\n"));
}

void append_end(ByteQueue& to, bool chunked) {
  if (chunked) to.append(as_bytes("0\r\n\r\n"));
}

std::string serialize(const HttpReply& reply) {
  HttpHead head{.status = reply.status,
                .reason = beast::http::obsolete_reason(beast::http::int_to_status(reply.status)),
                .fields = reply.fields};
  head.set("Content-Length", std::to_string(reply.body.size()));
  head.set("Connection", "close");
  return head.serialize() + reply.body;
}

HttpReply reply_for(const Refusal& refusal, const policy::Destination& destination) {
  if (refusal.verdict.allowed())
    return text_reply(502, fmt::format("{} failed: {}", destination.to_string(), refusal.error));
  const std::string reason(name_of(*refusal.verdict.denial));
  HttpReply reply = text_reply(403, fmt::format("{} is denied: {}", destination.to_string(), reason));
  reply.fields.push_back(
      {"Proxy-Status", fmt::format("pvisor; error=http_request_denied; details=\"{}\"", reason)});
  return reply;
}

}  // namespace pvisor::engine
