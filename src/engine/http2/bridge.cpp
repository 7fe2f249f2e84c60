#include "pvisor/engine/http2/bridge.hpp"

#include <fmt/format.h>
#include <nghttp2/nghttp2.h>

#include "pvisor/engine/http/framing.hpp"

namespace pvisor::engine {

Http2Bridge::Call* Http2Bridge::ClientSide::find(Id stream) const {
  const auto found = bridge.calls_.find(stream);
  return found != bridge.calls_.end() ? &found->second : nullptr;
}

void Http2Bridge::ClientSide::on_head(Id stream, HttpHead head, bool ends_stream) {
  if (Call* known = find(stream)) {
    // A trailer is never judged, so it may not do what a field of the head could.
    std::erase_if(head.fields, [](const HttpField& field) {
      return is_credential_field(plain_name(field)) || field.name == "cookie" || field.name == "host";
    });
    if (find_override(head)) head.fields.clear();
    known->to_origin.trailers = std::move(head);
    return;
  }
  if (head.method.empty()) return;  // Trailers of a stream that we have given up.
  Call& call = bridge.calls_[stream];
  call.client_id = stream;
  call.to_origin.has_ended = ends_stream;
  RequestPlan plan = bridge.handler_(head);
  call.head = std::move(head);
  if (auto* sending = std::get_if<Forward>(&plan)) return bridge.forward(call, std::move(*sending));
  if (auto* buffer = std::get_if<BufferBody>(&plan)) {
    call.buffering = std::move(*buffer);
    return;
  }
  const auto* answer = std::get_if<HttpReply>(&plan);
  bridge.reply(call, answer != nullptr ? *answer : text_reply(405, "there are no tunnels here"));
}

void Http2Bridge::ClientSide::on_data(Id stream, Bytes data) {
  Call* call = find(stream);
  if (call == nullptr || !call->takes_request) return bridge.client_.consume(stream, data.size());
  call->to_origin.data.append(data);
  bridge.held_from_client_ += data.size();
  if (!call->buffering) {
    call->unconsumed += data.size();
    call->filters.request_body(as_text(data));
    return bridge.origin_.resume(call->origin_id);
  }
  bridge.client_.consume(stream, data.size());
  const std::size_t limit = call->buffering->limit;
  if (call->to_origin.data.size() > limit)
    return bridge.reply(*call,
                        text_reply(413, fmt::format("the request's body is over {} MiB", limit >> 20U)));
  std::size_t buffered = 0;
  for (const auto& [id, other] : bridge.calls_) buffered += other.buffering ? other.to_origin.data.size() : 0;
  if (buffered > 4 * limit)
    bridge.reply(*call, text_reply(503, "too many large requests are under way; try again"));
}

void Http2Bridge::ClientSide::on_end(Id stream) {
  Call* call = find(stream);
  if (call == nullptr) return;
  call->to_origin.has_ended = true;
  const auto buffered = std::exchange(call->buffering, std::nullopt);
  if (!buffered) return bridge.origin_.resume(call->origin_id);
  auto plan = buffered->decide(call->head, std::string(as_text(call->to_origin.data.front())));
  if (auto* sending = std::get_if<Forward>(&plan)) return bridge.forward(*call, std::move(*sending));
  bridge.reply(*call, std::get<HttpReply>(plan));
}

void Http2Bridge::ClientSide::on_closed(Id stream, std::uint32_t error) {
  Call* call = find(stream);
  if (call == nullptr) return;
  bridge.held_from_origin_ -= call->from_origin.data.size();
  bridge.origin_.consume(call->source_id, call->from_origin.data.size());
  call->from_origin.data.clear();
  // An origin may answer before it has the whole request, which it must still get.
  call->is_delivering = error == NGHTTP2_NO_ERROR && call->origin_id != 0 && call->to_origin.has_ended &&
                        call->to_client.has_ended;
  if (call->is_delivering) return;
  bridge.leave_origin(*call);
  bridge.calls_.erase(stream);
}

Http2Bridge::Outgoing* Http2Bridge::ClientSide::outgoing(Id stream) {
  Call* call = find(stream);
  if (call == nullptr) return nullptr;
  Outgoing& waiting = call->from_origin;
  Outgoing& ready = call->to_client;
  constexpr std::size_t frame_size = 16384;
  while (ready.data.size() < frame_size && !waiting.data.empty()) {
    const Bytes piece = waiting.data.front().first(
        std::min({waiting.data.size(), call->filters.largest_piece(), 4 * frame_size}));
    ready.data.append(as_bytes(call->filters.response_body(as_text(piece)).text()));
    bridge.held_from_origin_ -= piece.size();
    bridge.origin_.consume(call->source_id, piece.size());
    waiting.data.consume(piece.size());
  }
  if (waiting.data.empty()) waiting.data.clear();
  if (waiting.data.empty() && waiting.has_ended && !std::exchange(ready.has_ended, true)) {
    ready.data.append(as_bytes(call->filters.response_end()));
    ready.trailers = std::move(waiting.trailers);
    if (ready.trailers) call->filters.response_trailers(*ready.trailers);
  }
  if (call->loss && waiting.data.empty() && ready.data.empty())
    bridge.client_.reset(stream, *std::exchange(call->loss, std::nullopt));
  return call->filters.has_failed() ? nullptr : &ready;
}

Http2Bridge::Call* Http2Bridge::OriginSide::find(Id stream) const {
  const auto found = bridge.by_origin_id_.find(stream);
  return found != bridge.by_origin_id_.end() ? found->second : nullptr;
}

void Http2Bridge::OriginSide::on_head(Id stream, HttpHead head, bool ends_stream) {
  Call* call = find(stream);
  if (call == nullptr) return;
  if (call->has_responded) {
    call->from_origin.trailers = std::move(head);
    return;
  }
  if (!call->filters.response_head(head))
    return bridge.reply(*call, text_reply(502, "the upstream failed: its response could not be checked"));
  call->has_responded = head.status >= 200;
  if (ends_stream) call->filters.response_end();
  call->to_client.has_ended = ends_stream;
  bridge.client_.respond(call->client_id, head, !ends_stream);
}

void Http2Bridge::OriginSide::on_data(Id stream, Bytes data) {
  Call* call = find(stream);
  if (call == nullptr) return bridge.origin_.consume(stream, data.size());
  call->from_origin.data.append(data);
  bridge.held_from_origin_ += data.size();
  bridge.client_.resume(call->client_id);
}

void Http2Bridge::OriginSide::on_end(Id stream) {
  if (Call* call = find(stream)) {
    call->from_origin.has_ended = true;
    bridge.client_.resume(call->client_id);
  }
}

void Http2Bridge::OriginSide::on_closed(Id stream, std::uint32_t error) {
  if (Call* call = find(stream)) bridge.lose_response(*call, error);
}

Http2Bridge::Outgoing* Http2Bridge::OriginSide::outgoing(Id stream) {
  Call* call = find(stream);
  return call != nullptr ? &call->to_origin : nullptr;
}

void Http2Bridge::OriginSide::on_taken(Id stream, std::size_t size) {
  bridge.release_request(*find(stream), size);
}

void Http2Bridge::forward(Call& call, Forward plan) {
  call.filters = std::move(plan.filters);
  call.filters.request_head(call.head);
  call.filters.request_body(as_text(call.to_origin.data.front()));
  if (!plan.await_approval) return send_request(call);
  plan.await_approval(lifetime_.guard([this, id = call.client_id](const std::optional<HttpReply>& refusal) {
    Call* waiting = client_side_.find(id);
    if (waiting == nullptr) return;
    refusal ? reply(*waiting, *refusal) : send_request(*waiting);
    on_news_();
  }));
}

void Http2Bridge::send_request(Call& call) {
  const Outgoing& body = call.to_origin;
  const Id id = has_origin_ ? origin_.request(std::exchange(call.head, {}), tls_,
                                              !body.has_ended || !body.data.empty() || body.trailers)
                            : -1;
  if (id < 0) {
    client_.go_away();
    return client_.reset(call.client_id,
                         NGHTTP2_REFUSED_STREAM);  // It may be sent again, on a new connection.
  }
  by_origin_id_[call.source_id = call.origin_id = id] = &call;
}

void Http2Bridge::reply(Call& call, const HttpReply& answer) {
  call.filters.failure(answer);
  call.filters.clear();
  call.buffering.reset();
  leave_origin(call);
  call.has_responded = call.to_client.has_ended = true;
  const bool has_body = call.head.method != "HEAD";
  if (has_body) call.to_client.data.append(as_bytes(answer.body));
  client_.respond(call.client_id, {.status = answer.status, .fields = answer.fields}, has_body);
}

void Http2Bridge::release_request(Call& call, std::size_t size) {
  held_from_client_ -= size;
  size = std::min(size, call.unconsumed);
  call.unconsumed -= size;
  client_.consume(call.client_id, size);
}

/// The rest is read and dropped. If its stream were reset, curl would lose the response.
void Http2Bridge::drop_request(Call& call) {
  release_request(call, call.to_origin.data.size());
  call.to_origin.data.clear();
  call.takes_request = false;
  by_origin_id_.erase(std::exchange(call.origin_id, 0));
}

void Http2Bridge::leave_origin(Call& call) {
  if (call.origin_id != 0) origin_.reset(call.origin_id, NGHTTP2_CANCEL);
  drop_request(call);
}

void Http2Bridge::lose_response(Call& call, std::uint32_t error) {
  if (error == NGHTTP2_NO_ERROR) error = NGHTTP2_INTERNAL_ERROR;
  drop_request(call);
  if (call.is_delivering) {
    calls_.erase(call.client_id);
  } else if (!call.has_responded) {
    client_.reset(call.client_id, error);
  } else if (!call.from_origin.has_ended) {
    call.loss = error;  // After what did come.
    client_.resume(call.client_id);
  }
}

void Http2Bridge::on_origin_lost() {
  has_origin_ = false;
  while (!by_origin_id_.empty()) lose_response(*by_origin_id_.begin()->second, NGHTTP2_INTERNAL_ERROR);
  client_.go_away();
}

}  // namespace pvisor::engine
