#include "pvisor/engine/message/http_writer.hpp"

#include <boost/beast/http/rfc7230.hpp>
#include <fmt/format.h>

#include "pvisor/base/text.hpp"

namespace pvisor::engine {

void renew_hop_fields(HttpHead& head) {
  const std::string upgrade(head.upgrade ? head.field("Upgrade").value_or("") : "");
  Strings named;
  for (const HttpField& field : head.fields) {
    if (!is_same_name(field.name, "Connection")) continue;
    for (const auto token : boost::beast::http::token_list(field.value)) named.emplace_back(token);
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

}  // namespace pvisor::engine
