#include "pvisor/engine/message/http_reader.hpp"

#include <variant>

#include <boost/beast/core/string.hpp>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/error.hpp>
#include <boost/version.hpp>
#include <fmt/format.h>

#include "pvisor/base/limits.hpp"
#include "pvisor/base/text.hpp"

namespace pvisor::engine {
namespace {

namespace beast = boost::beast;
namespace http = beast::http;

/// Gathers one message's head, and passes its body on.
template <bool IsRequest>
class Parser : public http::basic_parser<IsRequest> {
 public:
  Parser(HttpHead& head, HttpReader::Handler& handler) : head_(head), handler_(handler) {
    this->header_limit(largest_head);
    this->body_limit(boost::none);
  }

 private:
  using Text = beast::string_view;
  using Error = beast::error_code;

  void on_request_impl(http::verb /*verb*/, Text method, Text target, int version,
                       Error& /*error*/) override {
    head_.method = method;
    head_.target = target;
    head_.version_1_1 = version == 11;
  }
  void on_response_impl(int status, Text reason, int version, Error& /*error*/) override {
    head_.status = static_cast<unsigned>(status);
    head_.reason = reason;
    head_.version_1_1 = version == 11;
  }
  void on_field_impl(http::field /*known*/, Text name, Text value, Error& error) override {
    constexpr std::size_t most_fields = 256;  // Each costs many times the memory of its text.
    if (this->is_header_done()) return;       // A trailer.
    if (head_.fields.size() == most_fields) error = http::error::header_limit;
    head_.fields.push_back({std::string(name), std::string(value)});
  }
  std::size_t on_body_impl(Text body, Error& /*error*/) override {
    handler_.on_body(as_bytes(body));
    return body.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, Text body, Error& error) override {
    return on_body_impl(body, error);
  }
  void on_header_impl(Error& /*error*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*size*/, Error& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, Text extensions, Error& error) override {
    // Beast allows these inside quotes. For other parsers they end the line.
    if (extensions.find_first_of("\r\n") != Text::npos) error = http::error::bad_chunk_extension;
  }
  void on_finish_impl(Error& /*error*/) override {}
#if BOOST_VERSION >= 109000
  void on_trailer_field_impl(http::field /*known*/, Text /*name*/, Text /*value*/,
                             Error& /*error*/) override {}
#endif

  HttpHead& head_;
  HttpReader::Handler& handler_;
};

/// A line that ends in a bare LF, which Beast would wait on and other parsers would act on.
bool has_bare_line_feed(std::string_view text, std::size_t from) {
  for (std::size_t at = from; (at = text.find('\n', at)) != std::string_view::npos; ++at) {
    if (at == 0 || text[at - 1] != '\r') return true;
  }
  return false;
}

/// Whether every parser would find the same end to this request.
bool framing_is_plain(const HttpHead& head) {
  std::size_t framings = 0;
  for (const HttpField& field : head.fields) {
    if (beast::iequals(field.name, "content-length")) {
      if (!parse_number(field.value)) return false;
      ++framings;
    } else if (beast::iequals(field.name, "transfer-encoding")) {
      if (!head.version_1_1 || !beast::iequals(field.value, "chunked")) return false;
      ++framings;
    }
  }
  return framings <= 1;
}

}  // namespace

bool is_same_name(std::string_view one, std::string_view other) { return beast::iequals(one, other); }

std::optional<std::string_view> HttpHead::field(std::string_view name) const {
  for (const HttpField& candidate : fields) {
    if (beast::iequals(candidate.name, name)) return candidate.value;
  }
  return std::nullopt;
}

void HttpHead::remove(std::string_view name) {
  std::erase_if(fields, [&](const HttpField& candidate) { return beast::iequals(candidate.name, name); });
}

void HttpHead::set(std::string_view name, std::string value) {
  remove(name);
  fields.push_back({std::string(name), std::move(value)});
}

std::string HttpHead::serialize() const {
  const std::string_view version = version_1_1 ? "HTTP/1.1" : "HTTP/1.0";
  std::string text = status == 0 ? fmt::format("{} {} {}\r\n", method, target, version)
                                 : fmt::format("{} {} {}\r\n", version, status, reason);
  for (const HttpField& each : fields) text.append(each.name).append(": ").append(each.value).append("\r\n");
  return text += "\r\n";
}

class HttpReader::Impl {
 public:
  Impl(Side side, Handler& handler) : side_(side), handler_(handler) {}

  Bytes feed(Bytes data) {
    stopped_ = false;
    while (!data.empty() && !stopped_ && fault == Fault::none) {
      data = side_ == Side::requests ? step<true>(data) : step<false>(data);
    }
    return data;
  }

  bool finish() {
    auto* response = std::get_if<Parser<false>>(&parser_);
    if (response == nullptr || !response->is_header_done() || !response->need_eof())
      return between_messages();
    end_message();
    return true;
  }

  bool between_messages() const { return parser_.index() == 0; }

  Fault fault = Fault::none;
  std::string partial;  // The start of a head or of a chunk's framing, which Beast needs in one piece.

 private:
  template <bool IsRequest>
  Bytes step(Bytes data) {
    if (between_messages()) {
      if (data[0] == '\r' || data[0] == '\n') return data.subspan(1);  // Servers skip these, so we must.
      head_ = {};
      head_.fields.reserve(12);
      parser_.emplace<Parser<IsRequest>>(head_, handler_);
    }
    auto& parser = std::get<Parser<IsRequest>>(parser_);
    const bool in_head = !parser.is_header_done();
    const std::size_t held = partial.size();
    std::string_view text = as_text(data);
    if (in_head) {
      text = text.substr(0, head_end(text));
    } else if (held > 0) {
      text = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    }
    const std::size_t offered = text.size();
    if (held > 0) text = partial.append(text);

    beast::error_code error = http::error::need_more;
    std::size_t used = 0;
    // Beast asserts if it is shown the last chunk's line again with just one byte more.
    const bool worth_parsing =
        in_head ? text.ends_with("\r\n\r\n") : held == 0 || text.size() != 4 || !text.starts_with("0\r\n");
    if (worth_parsing) used = parser.put(boost::asio::buffer(text), error);
    if (error && error != http::error::need_more) {
      fault = error == http::error::header_limit ? Fault::too_large : Fault::malformed;
    } else if (error) {
      partial = std::string(text.substr(used));
      if (partial.size() > largest_head) fault = Fault::too_large;
      if (has_bare_line_feed(partial, used == 0 ? held : 0)) fault = Fault::malformed;
      return data.subspan(offered);
    }
    if (fault != Fault::none) return data;
    // Of the bytes held, Beast may leave some for its next call. Those just offered can be offered again.
    std::string(text.substr(used, held > used ? held - used : 0)).swap(partial);
    if (in_head) on_head(parser);
    if (!between_messages() && parser.is_done() && fault == Fault::none) end_message();
    return data.subspan(used > held ? used - held : 0);
  }

  /// How much of `more` belongs to the head that `partial` begins.
  std::size_t head_end(std::string_view more) const {
    const std::size_t overlap = std::min<std::size_t>(partial.size(), 3);
    const std::string seam = partial.substr(partial.size() - overlap).append(more.substr(0, 3));
    if (const std::size_t at = seam.find("\r\n\r\n"); at != std::string::npos) return at + 4 - overlap;
    const std::size_t at = more.substr(0, largest_head).find("\r\n\r\n");
    return at == std::string_view::npos ? std::min(more.size(), largest_head + 1) : at + 4;
  }

  template <bool IsRequest>
  void on_head(Parser<IsRequest>& parser) {
    head_.chunked = parser.chunked();
    if (const auto length = parser.content_length()) head_.length = *length;
    head_.keep_alive = parser.keep_alive();
    head_.upgrade = parser.upgrade();
    if (IsRequest && !framing_is_plain(head_)) {
      fault = Fault::malformed;
      return;
    }
    HttpHead head = std::exchange(head_, {});  // So that it is not held while a body trickles in.
    const Next next = handler_.on_head(head);
    if (next == Next::no_body) end_message();
    if (next != Next::stop) return;
    parser_ = std::monostate();
    stopped_ = true;
  }

  void end_message() {
    parser_ = std::monostate();
    head_ = {};
    stopped_ = !handler_.on_end();
  }

  Side side_;
  Handler& handler_;
  HttpHead head_;
  std::variant<std::monostate, Parser<true>, Parser<false>> parser_;
  bool stopped_ = false;
};

HttpReader::HttpReader(Side side, Handler& handler) : impl_(std::make_unique<Impl>(side, handler)) {}
HttpReader::~HttpReader() = default;

Bytes HttpReader::feed(Bytes data) { return impl_->feed(data); }
bool HttpReader::finish() { return impl_->finish(); }
HttpReader::Fault HttpReader::fault() const { return impl_->fault; }
bool HttpReader::between_messages() const { return impl_->between_messages(); }
std::size_t HttpReader::buffered() const { return impl_->partial.size(); }

}  // namespace pvisor::engine
