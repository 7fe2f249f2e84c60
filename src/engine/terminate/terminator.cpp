#include "pvisor/engine/terminate/terminator.hpp"

#include "pvisor/engine/http2/server.hpp"
#include "pvisor/engine/tls/tls_stream.hpp"

namespace pvisor::engine {
namespace {

using namespace std::chrono_literals;
using Handshake = TlsStream::Handshake;

/// The client's hello is read, then hands are shaken with the origin, and only then is the client answered,
/// with the protocol that the origin chose. So nothing has to be translated.
class TerminatedFlow final : public Operation, FlowTable::Member {
 public:
  TerminatedFlow(HttpServer& server, Authority& authority, RequestGate& gate, Stream& client,
                 UpstreamStream origin, Callback done)
      : Member(server.context.flows),
        server_(server),
        authority_(authority),
        gate_(gate),
        client_(client),
        destination_(origin.upstream->destination()),
        origin_(std::move(origin)),
        done_(std::move(done)) {
    client_.on_ready([this] { advance(); });
    if (context_.flows.finishing()) on_workload_exit();
    advance();
  }
  ~TerminatedFlow() override {
    serving_.reset();
    client_.on_ready(nullptr);
  }

 private:
  void advance() {
    if (is_settled_) return;
    if (!client_tls_ && !recognise()) return;
    Handshake state = client_tls_->shake_hands();
    if (state == Handshake::awaits_answer && !client_.peer_closed() && answer_hello())
      state = client_tls_->shake_hands();
    if (is_settled_) return;
    if (state == Handshake::done) return serve(*client_tls_, true, client_tls_->protocol() == "h2");
    if (state == Handshake::failed || client_.peer_closed()) on_client_failed();
  }

  /// True if it is TLS.
  bool recognise() {
    constexpr std::string_view http2_start = "PRI ";
    constexpr char tls_handshake = 22;
    std::string start;
    for (const Bytes piece : client_.read(Block::usual_size).pieces)
      start += as_text(piece).substr(0, http2_start.size());
    if (start.empty()) {
      if (client_.input() != Stream::Input::open) end(false);
      return false;
    }
    if (start[0] != tls_handshake) {
      serve(client_, false, start.starts_with(http2_start));
      return false;
    }
    client_tls_.emplace(context_.reactor, context_.budget, client_, authority_);
    client_tls_->on_ready([this] { advance(); });
    deadline_.start(60s, [this] { give_up("the TLS handshake took over a minute"); });
    return true;
  }

  /// False while the origin has not answered.
  bool answer_hello() {
    const TlsStream::Hello& hello = client_tls_->hello();
    if (origin_tls_ == nullptr) {
      if (!hello.server_name.empty() && !is_dialled(policy::Host::parse(hello.server_name))) {
        origin_->upstream->refuse_name(hello.server_name, "inside a flow to " + destination_.to_string());
        end(true);
        return false;
      }
      Strings protocols = hello.protocols;
      std::erase_if(protocols, [](const std::string& name) { return name != "h2" && name != "http/1.1"; });
      auto tls = std::make_unique<TlsStream>(context_.reactor, context_.budget, std::move(origin_->stream),
                                             server_.trust, destination_.host, protocols);
      origin_tls_ = tls.get();
      origin_->stream = std::move(tls);
      origin_tls_->on_ready([this] { advance(); });
    }
    const Handshake state = origin_tls_->shake_hands();
    if (state == Handshake::under_way) return false;
    std::string protocol(origin_tls_->protocol());
    if (state == Handshake::failed) {
      // The client is served all the same, so that it can show why.
      failure_ = origin_tls_->error();
      if (failure_.find("certificate") != std::string::npos)
        failure_ += "; if you trust its authority, add that to the file in SSL_CERT_FILE";
      record_failure("the upstream failed: " + failure_);
      protocol.clear();
    }
    client_tls_->answer(hello.server_name == "localhost" ? policy::Host::localhost() : destination_.host,
                        std::move(protocol));
    has_answered_ = true;
    return true;
  }

  bool is_dialled(const std::optional<policy::Host>& name) const {
    return name == destination_.host || (name && name == destination_.host.alias());
  }

  void serve(Stream& client, bool tls, bool is_http2) {
    is_settled_ = true;
    deadline_.cancel();
    RequestHandler handler = [this, tls](HttpHead& head) -> RequestPlan {
      if (!failure_.empty())
        return text_reply(502, fmt::format("{} failed: {}", destination_.to_string(), failure_));
      return gate_.plan(destination_, tls, head);
    };
    std::optional<OpenOrigin> origin = OpenOrigin{*std::exchange(origin_, std::nullopt), tls};
    if (!failure_.empty()) origin.reset();
    serving_ = is_http2 ? serve_http2(server_, std::move(handler), client, std::move(*origin), done_)
                        : serve_http1(server_, std::move(handler), client, std::move(origin), done_);
  }

  void on_client_failed() {
    // Some clients refuse a certificate without a word.
    if (client_tls_->peer_refused_certificate() || has_answered_) {
      return give_up(
          fmt::format("the client {} pvisor's certificate; point it at the authorities in $SSL_CERT_FILE, or "
                      "drop the secret or request rule for this host",
                      client_tls_->peer_refused_certificate() ? "refused" : "left on seeing"));
    }
    end(true);
  }

  void record_failure(const std::string& why) {
    record::Event event = record::Event::about(destination_, record::Event::Kind::request);
    event.verdict = record::Event::Outcome::failed;
    event.error = why;
    origin_->upstream->note_error(why);
    context_.ledger.record_decision(std::move(event));
  }

  void give_up(const std::string& why) {
    record_failure(why);
    end(true);
  }

  void end(bool reset) {
    is_settled_ = true;
    deadline_.cancel();
    origin_->stream->close(reset);
    client_.close(reset);
    done_();
  }

  void on_workload_exit() override {
    if (!is_settled_) deadline_.start(2s, [this] { end(true); });
  }

  HttpServer& server_;
  FlowContext& context_ = server_.context;
  Authority& authority_;
  RequestGate& gate_;
  Stream& client_;
  policy::Destination destination_;
  std::optional<UpstreamStream> origin_;
  TlsStream* origin_tls_ = nullptr;
  std::optional<TlsStream> client_tls_;
  Callback done_;
  std::string failure_;  // Of the handshake with the origin.
  bool has_answered_ = false;
  bool is_settled_ = false;
  Timer deadline_{context_.reactor};
  Pending serving_;
};

}  // namespace

Pending terminate_flow(HttpServer& server, Authority& authority, RequestGate& gate, Stream& client,
                       UpstreamStream origin, Callback done) {
  return std::make_unique<TerminatedFlow>(server, authority, gate, client, std::move(origin),
                                          std::move(done));
}

}  // namespace pvisor::engine
