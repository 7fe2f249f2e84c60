#include "absolute_requests.hpp"

#include <deque>

#include "pvisor/base/error.hpp"
#include "pvisor/engine/message/http_writer.hpp"
#include "pvisor/url/url.hpp"

namespace pvisor::engine {
namespace {

/// Passes the proxy's responses on, but not its own error pages, which may quote our password.
class Responses final : public HttpReader::Handler {
 public:
  explicit Responses(Upstream& upstream) : upstream_(upstream) {}

  HttpReader reader{HttpReader::Side::responses, *this};
  std::deque<bool> awaited;  ///< For each request, whether it was a HEAD.
  ByteQueue output;

 private:
  HttpReader::Next on_head(HttpHead& head) override {
    const bool is_final = head.status >= 200;
    const bool has_body =
        is_final && head.status != 204 && head.status != 304 && (awaited.empty() || !awaited.front());
    if (is_final && !awaited.empty()) awaited.pop_front();
    is_withheld_ = head.status == 407 ||
                   (head.status >= 400 && (head.field("X-Squid-Error") || head.field("Proxy-Status")));
    const std::string error =
        is_withheld_ ? fmt::format("the parent proxy refused a request ({})", head.status) : "";
    if (is_withheld_) {
      upstream_.note_parent_failure(error);
      head = {
          .status = head.status, .reason = "Refused", .length = error.size(), .keep_alive = head.keep_alive};
    }
    renew_hop_fields(head);
    is_chunked_ = head.chunked && has_body;
    output.append(as_bytes(head.serialize() + (has_body ? error : "")));
    return has_body ? HttpReader::Next::body : HttpReader::Next::no_body;
  }
  void on_body(Bytes piece) override {
    if (!is_withheld_) append_body(output, as_text(piece), is_chunked_);
  }
  bool on_end() override {
    append_end(output, is_chunked_);
    return true;
  }

  Upstream& upstream_;
  bool is_withheld_ = false;
  bool is_chunked_ = false;
};

class AbsoluteRequests final : public Stream, HttpReader::Handler {
 public:
  AbsoluteRequests(FlowContext& context, Upstream& upstream, std::unique_ptr<Stream> proxy)
      : reactor_(context.reactor), budget_(context.budget), upstream_(upstream), proxy_(std::move(proxy)) {
    proxy_->on_ready([this] {
      flush();
      notify();
    });
  }

  Received read(std::size_t wanted) override {
    if (responses_.output.empty() && !has_failed_) {
      const Received data = proxy_->read(wanted);
      for (const Bytes piece : data.pieces) responses_.reader.feed(piece);
      if (data.size > 0) proxy_->consume(data.size);
      if (responses_.reader.fault() != HttpReader::Fault::none)
        fail("the parent proxy's response was malformed");
    }
    unread_ = responses_.output.front();
    return {{&unread_, 1}, unread_.size()};
  }
  void consume(std::size_t size) override {
    responses_.output.consume(size);
    if (responses_.output.empty()) responses_.output.clear();
    flush();
  }
  Input input() const override {
    if (!responses_.output.empty()) return Input::open;
    return has_failed_ ? Input::reset : proxy_->input();
  }

  std::size_t room() override {
    flush();
    return unsent_.empty() ? std::min({proxy_->room(), budget_.window(), Block::usual_size}) : 0;
  }

  std::size_t write(const Received& data) override {
    const Bytes piece = data.pieces[0];
    reader_.feed(piece);
    if (reader_.fault() != HttpReader::Fault::none) fail();
    flush();
    if (piece.size() < data.size) reactor_.post(lifetime_.guard([this] { notify(); }));
    return piece.size();
  }

  void shut_down() override {
    shuts_down_ = true;
    flush();
  }
  std::size_t undelivered() override {
    const std::size_t size = proxy_->undelivered();
    flush();
    return size + unsent_.size();
  }
  void close(bool reset) override { proxy_->close(reset); }

 private:
  HttpReader::Next on_head(HttpHead& head) override {
    // TRACE would echo our password.
    constexpr std::size_t most_awaited = 1024;
    if (is_same_name(head.method, "CONNECT") || is_same_name(head.method, "TRACE") ||
        responses_.awaited.size() >= most_awaited || !head.target.starts_with('/'))
      fail();
    if (has_failed_) return HttpReader::Next::stop;
    const policy::Destination& destination = upstream_.destination();
    const std::string authority = destination.to_string();
    head.target.insert(
        0, "http://" + authority.substr(0, destination.port == 80 ? authority.rfind(':') : SIZE_MAX));
    head.upgrade = false;  // After one, the proxy could be sent anything.
    renew_hop_fields(head);
    if (const auto& credentials = upstream_.requests_go_to->credentials)
      head.set("Proxy-Authorization", basic_authorization(*credentials));
    unsent_.append(as_bytes(head.serialize()));
    is_chunked_ = head.chunked;
    responses_.awaited.push_back(head.method == "HEAD");
    return HttpReader::Next::body;
  }
  void on_body(Bytes piece) override { append_body(unsent_, as_text(piece), is_chunked_); }
  bool on_end() override {
    append_end(unsent_, is_chunked_);
    return true;
  }

  void fail(
      std::string_view why = "the parent proxy refused the tunnel, and takes only plain HTTP without one") {
    if (std::exchange(has_failed_, true)) return;
    note_peer_closed(why);
    upstream_.note_parent_failure(error());
  }

  void flush() {
    while (!unsent_.empty() && !proxy_->peer_closed() && proxy_->room() > 0) {
      const Bytes piece = unsent_.front();
      unsent_.consume(proxy_->write({{&piece, 1}, piece.size()}));
    }
    if (unsent_.empty() || proxy_->peer_closed()) unsent_.clear();
    if (unsent_.empty() && std::exchange(shuts_down_, false)) proxy_->shut_down();
    if (proxy_->peer_closed()) note_peer_closed(proxy_->error());
    charge_.set(unsent_.capacity() + reader_.buffered() + responses_.output.capacity() +
                responses_.reader.buffered());
  }

  Reactor& reactor_;
  Budget& budget_;
  Budget::Charge charge_{budget_};
  Upstream& upstream_;
  std::unique_ptr<Stream> proxy_;
  HttpReader reader_{HttpReader::Side::requests, *this};
  ByteQueue unsent_;
  bool is_chunked_ = false;
  Responses responses_{upstream_};
  Bytes unread_;
  bool shuts_down_ = false;
  bool has_failed_ = false;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<Stream> as_absolute_requests(FlowContext& context, Upstream& upstream,
                                             std::unique_ptr<Stream> proxy) {
  return std::make_unique<AbsoluteRequests>(context, upstream, std::move(proxy));
}

}  // namespace pvisor::engine
