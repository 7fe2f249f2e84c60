#include "absolute_requests.hpp"

#include "pvisor/base/error.hpp"
#include "pvisor/engine/message/http_writer.hpp"
#include "pvisor/url/url.hpp"

namespace pvisor::engine {
namespace {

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
    if (has_failed_) return {};
    const Received data = proxy_->read(wanted);
    if (data.size > 0 && std::exchange(awaits_response_, false)) look_for_refusal(as_text(data.pieces[0]));
    return data;
  }
  void consume(std::size_t size) override { proxy_->consume(size); }
  Input input() const override { return has_failed_ ? Input::reset : proxy_->input(); }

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
    if (head.method == "CONNECT" || !head.target.starts_with('/')) fail();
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
    awaits_response_ = true;
    return HttpReader::Next::body;
  }
  void on_body(Bytes piece) override { append_body(unsent_, as_text(piece), is_chunked_); }
  bool on_end() override {
    append_end(unsent_, is_chunked_);
    return true;
  }

  /// The client is shown it too. A 403 is the proxy's own only if it says so.
  void look_for_refusal(std::string_view start) {
    const std::string head = lowercase(start.substr(0, start.find("\r\n\r\n")));
    const std::string status = head.starts_with("http/1.") && head.size() > 9 ? head.substr(9, 3) : "";
    const bool is_signed = head.find("\nx-squid-error:") != std::string::npos ||
                           head.find("\nproxy-status:") != std::string::npos;
    if (status == "407" || (status == "403" && is_signed))
      upstream_.note_parent_failure(fmt::format("the parent proxy refused a request ({})", status));
  }

  void fail() {
    if (std::exchange(has_failed_, true)) return;
    note_peer_closed("the parent proxy refused the tunnel, and takes only plain HTTP without one");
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
    charge_.set(unsent_.capacity() + reader_.buffered());
  }

  Reactor& reactor_;
  Budget& budget_;
  Budget::Charge charge_{budget_};
  Upstream& upstream_;
  std::unique_ptr<Stream> proxy_;
  HttpReader reader_{HttpReader::Side::requests, *this};
  ByteQueue unsent_;
  bool is_chunked_ = false;
  bool awaits_response_ = false;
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
