#include "pvisor/base/error.hpp"
#include "pvisor/engine/http2/bridge.hpp"
#include "pvisor/engine/message/graphql.hpp"
#include "pvisor/engine/message/websocket.hpp"
#include "pvisor/engine/secrets/scrubber.hpp"
#include "pvisor/url_path/path.hpp"
#include "targets.hpp"

namespace pvisor::fuzz {
namespace {

using namespace std::string_view_literals;

/// A pattern, a space and a path.
bool request_paths(Bytes input) try {
  const auto words = split(as_text(input), " ");
  const auto path = words.size() == 2 ? RequestPath::parse(words[1]) : std::nullopt;
  if (!path) return false;
  const std::string pattern = normal_path_pattern(words[0]);
  if (path->surely_fits(pattern) && !path->may_fit(pattern)) std::abort();
  return true;
} catch (const Error&) {
  return false;
}

bool graphql(Bytes input) { return engine::has_only_graphql_queries(as_text(input)); }

/// The messages must be the same, wherever the stream is cut.
bool websocket(Bytes input) {
  const auto read = [&](std::size_t step) {
    engine::WebSocketReader reader;
    std::string seen;
    for (std::size_t at = 0; at < input.size(); at += step) {
      reader.feed(input.subspan(at, std::min(step, input.size() - at)),
                  [&](const auto& piece) { seen += piece.payload + (piece.is_last ? "|" : ""); });
    }
    return seen;
  };
  const std::string whole = read(input.size());
  if (whole != read(3)) std::abort();
  return !whole.empty();
}

/// A Range, a Content-Range, a Content-Encoding and then a body, on lines of their own.
bool scrubbed_replies(Bytes input) {
  const std::string secret = "0123456789abcdef";
  const auto replacements = std::make_shared<engine::Replacements>();
  replacements->add_secret(secret, std::string(secret.size(), '*'));
  const auto scrubber = engine::make_scrubber(replacements);
  std::string_view rest = as_text(input);
  const auto line = [&] {
    std::string first(rest.substr(0, rest.find('\n')));
    rest.remove_prefix(std::min(first.size() + 1, rest.size()));
    return first;
  };
  engine::HttpHead request{.fields = {{"Range", line()}}};
  scrubber->on_request_head(request);
  engine::HttpHead response{.status = request.field("Range") ? 206U : 200U,
                            .fields = {{"Content-Range", line()}, {"Content-Encoding", line()}}};
  if (!scrubber->on_response_head(response)) return false;
  std::string seen;
  for (std::size_t at = 0; at < rest.size(); at += 7) {
    engine::BodyPiece piece(rest.substr(at, 7));
    scrubber->on_response_body(piece);
    seen += piece.text();
  }
  if ((seen + scrubber->on_response_end()).find(secret) != std::string::npos) std::abort();
  return true;
}

/// What the client sends, a byte 0xfe, what the origin sends, and so on. A request's method chooses its plan.
bool bridged_http2(Bytes input) {
  const std::string secret = "0123456789abcdef";
  const auto replacements = std::make_shared<engine::Replacements>();
  replacements->add_secret(secret, std::string(secret.size(), '*'));
  std::vector<std::function<void(std::optional<engine::HttpReply>)>> questions;
  const auto forward = [&] {
    engine::Forward sending{{policy::parse_destination("a.test:443")}};
    sending.filters.push_back(engine::make_scrubber(replacements));
    return sending;
  };
  const auto plan = [&](const engine::HttpHead& head) -> engine::RequestPlan {
    if (head.method == "PUT") return engine::text_reply(403, "no");
    if (head.method == "POST")
      return engine::BufferBody{20, [&](auto& /*head*/, auto& /*body*/) { return forward(); }};
    engine::Forward sending = forward();
    if (head.method == "ASK") sending.await_approval = [&](auto answer) { questions.push_back(answer); };
    return sending;
  };
  engine::Http2Bridge bridge(plan, true, [] {});
  ByteQueue to_client;
  ByteQueue to_origin;
  const auto flush = [&] {
    bridge.origin().send(to_origin, to_origin.size() + 100);
    bridge.client().send(to_client, to_client.size() + 100);
    ensure(std::max(bridge.held_from_client(), bridge.held_from_origin()) <= input.size(),
           "the count is wrong");
    ensure(!bridge.is_idle() || bridge.held_from_client() + bridge.held_from_origin() == 0, "bytes are left");
  };
  bridge.client().receive(as_bytes("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"));
  bool from_client = true;
  for (const std::string_view turn : split(as_text(input), "\xfe")) {
    for (const auto& answer : std::exchange(questions, {}))
      answer(turn.size() % 4 == 0 ? std::optional(engine::text_reply(403, "no")) : std::nullopt);
    (std::exchange(from_client, !from_client) ? bridge.client() : bridge.origin()).receive(as_bytes(turn));
    flush();
  }
  bridge.on_origin_lost();
  for (int round = 0; round < 4; ++round) flush();
  ensure(as_text(to_client.front()).find(secret) == std::string::npos, "the secret was shown");
  return as_text(to_client.front()).find("****") != std::string::npos;
}

ByteString http2_seed(std::string_view method) {
  enum Type { data = 0, headers = 1, reset = 3, settings = 4, goaway = 7 };
  Writer seed;
  const auto frame = [&](Type type, std::size_t flags, std::size_t stream, std::string_view body) {
    seed.u8(0).u16(body.size()).u8(type).u8(flags).u32(stream).bytes(as_bytes(body));
  };
  const std::string rest =
      "\x87\x84\x01\x06"
      "a.test";
  frame(settings, 0, 0, "");
  frame(headers, 5, 1, "\x82" + rest);
  frame(headers, 4, 3, fmt::format("\x02{:c}{}{}", static_cast<int>(method.size()), method, rest));
  frame(data, 0, 3, "body");
  frame(headers, 5, 3, "\0\1x\1y"sv);
  seed.u8(0xfe);
  frame(settings, 0, 0, "");
  frame(headers, 4, 1, "\x88");
  frame(data, 0, 1, "x 01234567");
  frame(data, 0, 1, "89abcdef");
  frame(headers, 5, 1, "\0\1x\1y"sv);
  frame(goaway, 0, 0, "\0\0\0\3\0\0\0\0"sv);
  seed.u8(0xfe);
  frame(reset, 0, 3, "\0\0\0\x08"sv);
  return seed.take();
}

}  // namespace

std::map<std::string, Target> request_targets() {
  return {{"paths", {request_paths, {text("/a/**/b*c /a/x%20/y/bxc"), text("/a%2Fb/* /a%2fb/c;d")}}},
          {"graphql",
           {graphql,
            {text(R"([{"query": "query Q { a(b: \"\"\"c\"\"\", d: [\"e\"]) } # f", "variables": {}}])")}}},
          {"websocket", {websocket, {text("\x01\x81maskx\x89\x01y\x80\x7e\x00\x01z"sv)}}},
          {"replies",
           {scrubbed_replies,
            {text("bytes=2-40\nbytes 0-19/20\nidentity\nxx0123456789abcdefxx"), text("\n\ngzip\n\x1f\x8b")}}},
          {"http2",
           {bridged_http2, {http2_seed("GET"), http2_seed("PUT"), http2_seed("POST"), http2_seed("ASK")}}}};
}

}  // namespace pvisor::fuzz
