#include "connection.hpp"

#include "pvisor/base/error.hpp"
#include "pvisor/engine/http/framing.hpp"
#include "pvisor/engine/tls/tls_stream.hpp"

namespace pvisor::engine {

using namespace std::chrono_literals;
using Next = HttpReader::Next;

Pending serve_http1(HttpServer& server, RequestHandler handler, Stream& client,
                    std::optional<OpenOrigin> origin, Callback done) {
  return std::make_unique<HttpConnection>(server, std::move(handler), client, std::move(origin),
                                          std::move(done));
}

Service make_http_service(HttpServer& server, RequestHandler handler) {
  return [&server, handler = std::move(handler)](Stream& client, const Endpoint& /*dialled*/, Callback done) {
    return serve_http1(server, RequestHandler(std::cref(handler)), client, std::nullopt, std::move(done));
  };
}

HttpConnection::HttpConnection(HttpServer& server, RequestHandler handler, Stream& client,
                               std::optional<OpenOrigin> origin, Callback done)
    : Member(server.context.flows),
      server_(server),
      handler_(std::move(handler)),
      client_(client),
      done_(std::move(done)),
      charge_(server.context.budget),
      stream_(server.context.budget, *this),
      pump_(server.context.reactor, client, stream_, *this, server.context.limits.delivery_stall),
      timer_(server.context.reactor) {
  if (origin) {
    origin_ = &server.origins.add(server.context, std::move(origin->server), origin->tls, origin_side_);
    origin_->start();
  }
  server.context.flows.finishing() ? on_workload_exit() : pump_.advance();
}

HttpConnection::~HttpConnection() {
  if (origin_ != nullptr) origin_->let_go();
}

bool HttpConnection::wants_input() const {
  if (state_ == State::tunnelling) return false;
  if (!exchange_) return !dial_ && stream_.output.size() < Block::usual_size;
  const std::size_t unsent = exchange_->to_origin.size() + (origin_ != nullptr ? origin_->unsent() : 0);
  return (!exchange_->request_complete() || exchange_->carries_messages()) && unsent < Block::usual_size / 2;
}

std::size_t HttpConnection::on_data(Bytes data) {
  if (state_ == State::closing) return data.size();
  if (!wants_input()) return 0;
  if (exchange_ && exchange_->carries_messages()) {
    exchange_->from_client(data);
    flush();
    return data.size();
  }
  const std::size_t taken = data.size() - reader_.feed(data).size();
  const HttpReader::Fault fault = reader_.fault();
  const bool is_too_late_to_answer = fault != HttpReader::Fault::none && exchange_ && responded_;
  if (is_too_late_to_answer || !server_.context.budget.admits_head(reader_.buffered())) {
    pump_.close(true);
  } else if (fault == HttpReader::Fault::too_large) {
    reply(text_reply(431, "the request's head is over 64 KiB"));
  } else if (fault == HttpReader::Fault::malformed) {
    reply(text_reply(400, "the request is malformed, or its length is ambiguous"));
  }
  flush();
  return taken;
}

void HttpConnection::on_finished() {
  client_finished_ = true;
  if (buffering_ || (exchange_ && !exchange_->request_complete())) return pump_.close(true);
  if (exchange_ && exchange_->carries_messages() && origin_ != nullptr)
    std::exchange(origin_, nullptr)->close_when_delivered();
  if (state_ != State::serving || (exchange_ && !exchange_->carries_messages()) || dial_) return;
  stop_serving();
  flush();
}

void HttpConnection::on_sent() {
  if (!stream_.output.empty()) return;
  // Not from inside the pump that it replaces.
  if (state_ == State::tunnelling) return timer_.start({}, [this] { start_tunnel(); });
  flush();
}

/// A request whose client has left still goes out, if its origin answers. Only an upload is worth a long
/// wait.
std::size_t HttpConnection::unforwarded() const {
  const bool is_worth_waiting =
      dial_ && exchange_ && (exchange_->request_has_body() || Clock::now() - dial_start_ < 2s);
  return is_worth_waiting ? exchange_->to_origin.size() : 0;
}

void HttpConnection::on_ended(Pump::Outcome outcome) {
  if (outcome == Pump::Outcome::stalled && origin_ == nullptr)
    ++server_.context.ledger.counters().undelivered_flows;
  if (origin_ != nullptr && exchange_ && exchange_->request_complete() && !awaits_approval_)
    std::exchange(origin_, nullptr)->close_when_delivered();
  close_origin(exchange_.has_value());
  state_ = State::closing;
  timer_.cancel();
  dial_.reset();
  done_();
}

void HttpConnection::on_workload_exit() {
  // The workload's own connections end with it. Any local process can hold one to the proxy open.
  if (state_ == State::serving && !pump_.has_ended()) {
    timer_.start(2s, [this] {
      if (state_ == State::serving && !exchange_ && !buffering_) pump_.close(false);
    });
  }
  pump_.workload_exited();
}

Next HttpConnection::on_head(HttpHead& head) {
  RequestPlan plan = server_.context.budget.exhausted()
                         ? text_reply(503, "this run's buffers are full; try again")
                         : handler_(head);
  if (auto* sending = std::get_if<Forward>(&plan)) {
    forward(std::move(*sending), std::move(head));
    return Next::body;
  }
  if (auto* buffer = std::get_if<BufferBody>(&plan)) {
    if (head.field("Expect")) stream_.output.append(as_bytes("HTTP/1.1 100 Continue\r\n\r\n"));
    buffering_ = Buffering{std::move(*buffer), head, head.serialize().size()};
    return Next::body;
  }
  if (auto* tunnel = std::get_if<OpenTunnel>(&plan)) {
    dial(std::move(tunnel->request), false);
  } else {
    reply(std::get<HttpReply>(plan));
  }
  return Next::stop;
}

void HttpConnection::on_body(Bytes piece) {
  if (exchange_) exchange_->request_body(as_text(piece));
  if (!buffering_) return;
  if (buffering_->body.size() + piece.size() > buffering_->plan.limit)
    return reply(
        text_reply(413, fmt::format("the request's body is over {} MiB", buffering_->plan.limit >> 20U)));
  if (server_.context.budget.exhausted())
    return reply(text_reply(503, "this run's buffers are full; try again"));
  buffering_->body += as_text(piece);
}

bool HttpConnection::on_end() {
  if (auto buffered = std::exchange(buffering_, std::nullopt)) {
    buffered->head.remove("Expect");
    buffered->head.upgrade = false;
    if (std::exchange(buffered->head.chunked, false)) buffered->head.length = buffered->body.size();
    auto plan = buffered->plan.decide(buffered->head, buffered->body);
    if (auto* sending = std::get_if<Forward>(&plan)) {
      forward(std::move(*sending), std::move(buffered->head));
      exchange_->request_body(buffered->body);
    } else {
      reply(std::get<HttpReply>(plan));
    }
  }
  if (exchange_) exchange_->request_end();
  return false;
}

void HttpConnection::forward(Forward plan, HttpHead head) {
  head.upgrade = head.upgrade && (!plan.tls || !plan.filters.empty());
  exchange_.emplace(std::move(head), std::move(plan.filters), stream_.output);
  responded_ = false;
  awaits_approval_ = bool(plan.await_approval);
  if (!awaits_approval_) return find_origin(std::move(plan.request), plan.tls);
  plan.await_approval(lifetime_.guard(
      [this, request = plan.request, tls = plan.tls](const std::optional<HttpReply>& refusal) {
        if (state_ != State::serving) return;
        awaits_approval_ = false;
        refusal ? reply(*refusal) : find_origin(request, tls);
        flush();
      }));
}

void HttpConnection::find_origin(DialRequest request, bool tls) {
  origin_is_reused_ = origin_ != nullptr && origin_->serves(request.destination, tls);
  if (!origin_is_reused_) dial(std::move(request), tls);
}

void HttpConnection::dial(DialRequest request, bool tls) {
  close_origin();
  dial_start_ = Clock::now();
  const policy::Destination destination = request.destination;
  dial_ = server_.dialer.dial(std::move(request), [this, destination, tls](Dialled dialled) {
    on_dialled(std::move(dialled), destination, tls);
    flush();
  });
}

void HttpConnection::on_dialled(Dialled dialled, const policy::Destination& destination, bool tls) {
  const Pending done = std::move(dial_);
  if (!dialled.upstream) return reply(reply_for(dialled.refusal, destination));
  FlowContext& context = server_.context;
  UpstreamStream server(context, std::move(dialled.upstream));
  if (!exchange_) {
    stream_.output.append(as_bytes("HTTP/1.1 200 Connection established\r\n\r\n"));
    tunnel_server_ = std::move(server);
    state_ = State::tunnelling;
    return;
  }
  if (tls)
    server.stream = std::make_unique<TlsStream>(context.reactor, context.budget, std::move(server.stream),
                                                server_.trust, destination.host);
  origin_ = &server_.origins.add(context, std::move(server), tls, origin_side_);
  origin_->start();
}

std::size_t HttpConnection::on_response_data(Bytes data) {
  if (state_ == State::tunnelling) return 0;
  if (!exchange_ || awaits_approval_) {
    close_origin();  // It spoke out of turn.
    return 0;
  }
  origin_is_reused_ = false;
  const std::size_t left = exchange_->from_origin(data).size();
  conclude_exchange(left > 0);
  flush();
  return data.size() - left;
}

void HttpConnection::on_origin_finished() {
  if (state_ == State::tunnelling) return;
  if (!exchange_ || awaits_approval_) return close_origin();
  if (exchange_->carries_messages()) {
    stop_serving();
    return flush();
  }
  exchange_->origin_closed();
  conclude_exchange(false);
  flush();
}

void HttpConnection::on_origin_failed(const std::string& why) {
  origin_ = nullptr;
  if (exchange_ && !awaits_approval_) fail_exchange(why);
  flush();
}

void HttpConnection::conclude_exchange(bool origin_said_more) {
  const Exchange::State state = exchange_->state();
  if (state == Exchange::State::broken) return fail_exchange("its response was malformed or cut short");
  responded_ = state != Exchange::State::awaiting_head;
  if (state == Exchange::State::upgraded && !exchange_->carries_messages()) state_ = State::tunnelling;
  if (state != Exchange::State::complete) return;
  if (!exchange_->origin_may_stay() || origin_->unsent() > 0 || origin_said_more) close_origin();
  if (!exchange_->client_may_stay() || client_finished_) stop_serving();
  exchange_.reset();
}

void HttpConnection::fail_exchange(const std::string& why) {
  if (origin_ != nullptr) origin_->note_error(why);
  // A kept connection that the origin closed just as we used it: closing ours likewise makes the client
  // retry.
  if (origin_is_reused_) return stop_serving();
  ++server_.context.ledger.counters().failures;
  const HttpReply answer = text_reply(502, "the upstream failed: " + why);
  if (!responded_ && stream_.output.empty()) return reply(answer);
  exchange_->note_failure(answer);
  stop_serving();
  stream_.fail();  // A clean close could pass for the end of the body.
}

void HttpConnection::reply(const HttpReply& answer) {
  if (exchange_) exchange_->note_failure(answer);
  stream_.output.append(as_bytes(serialize(answer)));
  stop_serving();
}

void HttpConnection::start_tunnel() {
  UpstreamStream server =
      origin_ != nullptr ? std::exchange(origin_, nullptr)->release() : std::move(*tunnel_server_);
  exchange_.reset();
  pump_.release();
  tunnel_ = carry_flow(server_.context, client_, std::move(server), done_);
}

void HttpConnection::close_origin(bool reset) {
  if (origin_ != nullptr) std::exchange(origin_, nullptr)->close(reset);
}

/// The client's input is still read, and dropped. Closing with input unread would reset the connection, and
/// the client might never see our answer.
void HttpConnection::stop_serving() {
  state_ = State::closing;
  buffering_.reset();
  exchange_.reset();
  dial_.reset();
  close_origin();
  stream_.finish();
  timer_.start(5s, [this] { close_if_lingering(); });
}

void HttpConnection::close_if_lingering() {
  if (stream_.output.empty() && client_.undelivered() == 0) return pump_.close(false);
  timer_.start(5s, [this] { close_if_lingering(); });
}

void HttpConnection::flush() {
  if (pump_.has_ended()) return;
  ByteQueue nothing;
  if (origin_ != nullptr) origin_->send(exchange_ && !awaits_approval_ ? exchange_->to_origin : nothing);
  charge_.set(reader_.buffered() + (buffering_ ? buffering_->body.capacity() + buffering_->head_size : 0) +
              (exchange_ ? exchange_->to_origin.capacity() : 0));
  stream_.flush();
}

}  // namespace pvisor::engine
