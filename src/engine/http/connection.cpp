#include "connection.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <fmt/core.h>

#include "framing.hpp"
#include "pvisor/engine/flow/socket_flow.hpp"
#include "pvisor/os/sockets.hpp"

namespace pvisor::engine {

using Next = HttpReader::Next;
using State = Exchange::State;

HttpConnection::HttpConnection(HttpServer& server, Fd client, Callback leave)
    : server_(server),
      client_(server.egress_.reactor(), std::move(client)),
      leave_(std::move(leave)),
      charge_(server.egress_.budget()),
      deadline_(server.egress_.reactor()) {
  set_option(client_.fd(), IPPROTO_TCP, TCP_NODELAY, 1);
  advance();
}

Next HttpConnection::on_head(HttpHead& head) {
  RequestPlan plan = server_.egress_.budget().exhausted()
                         ? text_reply(503, "this run's buffers are full; try again")
                         : server_.service_(head);
  if (auto* sending = std::get_if<Forward>(&plan)) {
    forward(std::move(*sending), head);
    return Next::body;
  }
  if (auto* gather = std::get_if<BufferBody>(&plan)) {
    if (head.field("Expect")) to_client_.append(as_bytes("HTTP/1.1 100 Continue\r\n\r\n"));
    buffering_ = Buffering{std::move(*gather), head, head.serialize().size()};
    return Next::body;
  }
  if (auto* tunnel = std::get_if<OpenTunnel>(&plan)) {
    open_tunnel(std::move(tunnel->request));
  } else {
    reply(std::get<HttpReply>(plan));
  }
  return Next::stop;
}

void HttpConnection::on_body(Bytes piece) {
  if (exchange_) exchange_->request_body(as_text(piece));
  if (!buffering_) return;
  if (buffering_->body.size() + piece.size() > buffering_->plan.limit) {
    return reply(
        text_reply(413, fmt::format("the request's body is over {} MiB", buffering_->plan.limit >> 20U)));
  }
  if (server_.egress_.budget().exhausted())
    return reply(text_reply(503, "this run's buffers are full; try again"));
  buffering_->body += as_text(piece);
}

bool HttpConnection::on_end() {
  if (auto gathered = std::exchange(buffering_, std::nullopt)) {
    gathered->head.remove("Expect");
    gathered->head.upgrade = false;
    if (std::exchange(gathered->head.chunked, false)) gathered->head.length = gathered->body.size();
    auto plan = gathered->plan.decide(gathered->head, gathered->body);
    if (auto* sending = std::get_if<Forward>(&plan)) {
      forward(std::move(*sending), std::move(gathered->head));
      exchange_->request_body(gathered->body);
    } else {
      reply(std::get<HttpReply>(plan));
    }
  }
  if (exchange_) exchange_->request_end();
  return false;
}

void HttpConnection::forward(Forward plan, HttpHead head) {
  head.upgrade = head.upgrade && !plan.tls;
  exchange_.emplace(std::move(head), std::move(plan.tap), to_client_);
  responded_ = false;
  const policy::Destination destination = plan.request.destination;
  origin_is_reused_ = origin_ && origin_->serves(destination, plan.tls);
  if (origin_is_reused_) return;
  origin_.reset();
  dial_ = server_.egress_.dial(std::move(plan.request), [this, destination, tls = plan.tls](Opened opened) {
    on_opened(std::move(opened), destination, tls);
  });
}

void HttpConnection::open_tunnel(DialRequest request) {
  origin_.reset();
  const policy::Destination destination = request.destination;
  dial_ = server_.egress_.dial(std::move(request), [this, destination](Opened opened) {
    on_opened(std::move(opened), destination, false);
  });
}

void HttpConnection::on_opened(Opened opened, const policy::Destination& destination, bool tls) {
  const Pending done = std::move(dial_);
  if (!opened.upstream) {
    reply(reply_for(opened.refusal, destination));
  } else if (!exchange_) {
    to_client_.append(as_bytes("HTTP/1.1 200 Connection established\r\n\r\n"));
    return become_tunnel(std::move(opened.upstream));
  } else {
    opened.upstream->on_notice([this](Upstream::Notice notice) { on_notice(notice); });
    origin_.emplace(std::move(opened.upstream), destination, tls ? server_.trust_.get() : nullptr);
    origin_readable_ = origin_writable_ = true;
    origin_was_reset_ = false;
  }
  advance();
}

void HttpConnection::on_notice(Upstream::Notice notice) {
  if (notice == Upstream::Notice::cut) return close(true);
  client_gone_ = true;
  advance();
}

void HttpConnection::cancel_pending_tunnel() {
  if (dial_ && !exchange_) close(true);
}

void HttpConnection::advance() {
  for (int steps = 0; client_; ++steps) {
    if (steps == 8) return server_.egress_.reactor().post(lifetime_.guard([this] { advance(); }));
    bool moved = read_client();
    moved |= client_ && write_origin();
    moved |= client_ && read_origin();
    moved |= client_ && write_client();
    charge_.set(unread_.capacity() + to_client_.capacity() + reader_.buffered() +
                (buffering_ ? buffering_->body.capacity() + buffering_->head_size : 0) +
                (exchange_ ? exchange_->to_origin.capacity() : 0));
    if (!moved) break;
  }
  if (client_ && (client_gone_ || failing_)) close_when_delivered();
}

/// A close drops what the kernel has not yet sent, if it is a reset or if input follows. No event says when
/// that is all gone, so it is polled.
void HttpConnection::close_when_delivered() {
  std::size_t owed = client_gone_ ? 0 : to_client_.size() + bytes_in(client_.fd(), SocketQueue::unsent);
  if (exchange_) owed += exchange_->to_origin.size() + (exchange_->request_complete() ? 0 : 1);
  if (exchange_ && origin_) owed += origin_->upstream().unacknowledged();
  if (owed == 0) return close(failing_);
  if (!client_gone_ || progress_.stalled_for(owed) < server_.egress_.limits().delivery_stall) {
    return deadline_.start(std::chrono::milliseconds(20), [this] { advance(); });
  }
  ++server_.egress_.ledger().counters().undelivered_flows;
  close(true);
}

bool HttpConnection::wants_input() const {
  if (closing_) return true;
  if (exchange_) return !exchange_->request_complete() && exchange_->to_origin.size() < Block::usual_size / 2;
  return !dial_ && to_client_.size() < Block::usual_size;
}

bool HttpConnection::read_client() {
  if (!wants_input()) return false;
  if (!unread_.empty()) {
    take_input(std::exchange(unread_, {}).front());
    return true;
  }
  if (!client_readable_) return false;
  Block block = server_.egress_.budget().block();
  const Transfer received = Transfer::of(recv(client_.fd(), block.space().data(), block.capacity(), 0));
  if (received.size > 0) take_input(block.first(received.size));
  if (!client_) return false;
  if (received.size == 0 && !received.would_block()) {
    client_readable_ = false;
    if (exchange_ || to_client_.empty()) close(exchange_.has_value());
    closing_ = true;
    return false;
  }
  if (received.size == block.capacity()) return true;
  client_readable_ = false;
  client_.when_readable([this] {
    client_readable_ = true;
    advance();
  });
  return received.size > 0;
}

void HttpConnection::take_input(Bytes data) {
  if (closing_) return;
  unread_.append(reader_.feed(data));
  if (!server_.egress_.budget().admits_head(reader_.buffered())) return close(true);
  if (reader_.fault() == HttpReader::Fault::none) return;
  unread_.clear();
  if (exchange_ && responded_) return close(true);
  reply(reader_.fault() == HttpReader::Fault::too_large
            ? text_reply(431, "the request's head is over 64 KiB")
            : text_reply(400, "the request is malformed, or its length is ambiguous"));
}

bool HttpConnection::write_origin() {
  if (!origin_ || !exchange_ || !origin_writable_ || exchange_->to_origin.empty()) return false;
  ByteQueue& queue = exchange_->to_origin;
  const Transfer sent = origin_->send(queue.front(), [this] {
    origin_readable_ = origin_writable_ = true;
    advance();
  });
  queue.consume(sent.size);
  // After an error the reading side decides: the origin may have answered before it closed.
  origin_writable_ = sent.error == 0;
  if (sent.error != 0 && !sent.would_block()) origin_readable_ = true;
  // The kernel reports a reset once. The next read would take it for a clean end.
  origin_was_reset_ |= sent.error != 0 && !sent.would_block() && sent.error != EPIPE;
  return sent.size > 0;
}

bool HttpConnection::read_origin() {
  if (!origin_ || !origin_readable_ || !to_client_.empty()) return false;
  Block block = server_.egress_.budget().block();
  const Transfer received = origin_->receive(block.space(), [this] {
    origin_readable_ = origin_writable_ = true;
    advance();
  });
  origin_readable_ = !received.would_block();
  if (received.would_block()) return false;
  if (!exchange_) {
    origin_.reset();  // It closed while idle, or spoke out of turn.
  } else if (received.error != 0 || (received.size == 0 && origin_was_reset_)) {
    fail_exchange(origin_->error());
  } else if (received.size == 0) {
    exchange_->origin_closed();
    conclude_exchange({});
  } else {
    origin_is_reused_ = false;
    conclude_exchange(exchange_->from_origin(block.first(received.size)));
  }
  return true;
}

void HttpConnection::conclude_exchange(Bytes rest) {
  const State state = exchange_->state();
  if (state == State::broken) return fail_exchange("its response was malformed or cut short");
  responded_ = state != State::awaiting_head;
  if (state == State::upgraded) {
    to_client_.append(rest);
    return become_tunnel(origin_->release());
  }
  if (state != State::complete) return;
  if (!exchange_->origin_may_stay() || !rest.empty()) origin_.reset();
  closing_ = !exchange_->client_may_stay();
  exchange_.reset();
}

void HttpConnection::fail_exchange(const std::string& why) {
  origin_->upstream().note_error(why);
  // A kept connection that the origin closed just as we used it: closing ours likewise makes the client
  // retry.
  if (origin_is_reused_) return close(false);
  ++server_.egress_.ledger().counters().failures;
  const HttpReply answer = text_reply(502, "the upstream failed: " + why);
  if (!responded_ && to_client_.empty()) return reply(answer);
  exchange_->note_failure(answer);
  exchange_.reset();
  origin_.reset();
  closing_ = failing_ = true;
}

bool HttpConnection::write_client() {
  if (!to_client_.empty()) {
    const Bytes data = to_client_.front();
    const Transfer sent = Transfer::of(send(client_.fd(), data.data(), data.size(), MSG_NOSIGNAL));
    client_gone_ |= sent.error != 0 && !sent.would_block();
    to_client_.consume(client_gone_ ? data.size() : sent.size);
    if (!to_client_.empty()) {
      client_.when_writable([this] { advance(); });
      return false;
    }
    if (!exchange_) to_client_.clear();
    return true;
  }
  // Closing with input unread would reset the connection, and the client might never see our answer.
  if (closing_ && !failing_ && !deadline_.running()) {
    shutdown(client_.fd(), SHUT_WR);
    origin_.reset();
    deadline_.start(std::chrono::seconds(5), [this] { close(false); });
  }
  return false;
}

void HttpConnection::reply(const HttpReply& answer) {
  if (exchange_) exchange_->note_failure(answer);
  to_client_.append(as_bytes(serialize(answer)));
  closing_ = true;
  buffering_.reset();
  exchange_.reset();
  dial_.reset();
  origin_.reset();
}

void HttpConnection::become_tunnel(std::unique_ptr<Upstream> upstream) {
  deadline_.cancel();
  Watch socket(server_.egress_.reactor(), client_.release());
  tunnel_ = std::make_unique<SocketFlow>(std::move(socket), std::move(upstream),
                                         SocketFlow::Leftovers{unread_.front(), to_client_.front()}, leave_);
  unread_.clear();
  to_client_.clear();
  exchange_.reset();
  origin_.reset();
  charge_.set(0);
}

void HttpConnection::close(bool reset) {
  if (!client_) return;
  if (reset) reset_on_close(client_.fd());
  if (origin_) origin_->upstream().close(reset);
  client_ = {};
  dial_.reset();
  leave_();
}

}  // namespace pvisor::engine
