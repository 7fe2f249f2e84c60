#include "pvisor/engine/http/exchange.hpp"

#include "pvisor/engine/http/framing.hpp"

namespace pvisor::engine {

using Next = HttpReader::Next;

Exchange::Exchange(HttpHead request, FilterChain filters, ByteQueue& to_client)
    : to_client_(to_client),
      filters_(std::move(filters)),
      is_head_request_(request.method == "HEAD"),
      asked_upgrade_(request.upgrade),
      client_is_1_1_(request.version_1_1),
      client_keeps_alive_(request.keep_alive),
      request_chunked_(request.chunked),
      request_has_body_(request.chunked || request.length.value_or(0) > 0) {
  const std::string host(request.field("Host").value_or(""));  // The client may have named it in Connection.
  request.version_1_1 = true;
  if (!filters_.empty()) {
    // They could read nothing in any other protocol, nor in compressed messages.
    asked_upgrade_ = request.upgrade =
        request.upgrade && is_same_name(request.field("Upgrade").value_or(""), "websocket");
    request.remove("Sec-WebSocket-Extensions");
  }
  renew_hop_fields(request);
  request.remove("Host");
  request.fields.insert(request.fields.begin(), {"Host", host});
  filters_.request_head(request);
  to_origin.append(as_bytes(request.serialize()));
}

void Exchange::request_body(std::string_view piece) {
  filters_.request_body(piece);
  append_body(to_origin, piece, request_chunked_);
}

void Exchange::request_end() {
  append_end(to_origin, request_chunked_);
  request_complete_ = true;
}

Bytes Exchange::from_origin(Bytes data) {
  if (!carries_messages()) data = read_response(data);
  if (!carries_messages()) return data;
  read_frames(data);
  return {};
}

Bytes Exchange::read_response(Bytes data) {
  while (!data.empty() && (state_ == State::awaiting_head || state_ == State::in_body) &&
         to_client_.size() < Block::bulk_size) {
    // Until the head has been seen, it is not known how much a filter makes of the body.
    const std::size_t size =
        std::min(data.size(), state_ == State::in_body || filters_.empty() ? filters_.largest_piece() : 1024);
    data = data.subspan(size - reader_.feed(data.first(size)).size());
    if (reader_.fault() != HttpReader::Fault::none || filters_.has_failed()) state_ = State::broken;
  }
  return data;
}

void Exchange::from_client(Bytes frames) {
  to_origin.append(frames);
  client_frames_.feed(frames, [this](const WebSocketReader::Piece& piece) {
    for (const auto& filter : filters_) {
      if (!piece.is_control()) filter->on_client_message(piece.payload, piece.is_last);
    }
  });
}

/// Each piece goes out as a frame of its own, since a filter may hold some of it back.
void Exchange::read_frames(Bytes data) {
  const bool is_sound = server_frames_.feed(data, [this](WebSocketReader::Piece piece) {
    if (piece.is_control()) {
      HttpHead control{.reason = piece.payload};
      filters_.response_trailers(control);
      piece.payload = control.reason.substr(0, 125);
    } else {
      BodyPiece message(piece.payload);
      for (const auto& filter : filters_) filter->on_server_message(message, piece.is_last);
      piece.payload = std::move(message.edit());
    }
    to_client_.append(as_bytes(piece.to_frame()));
  });
  if (!is_sound) state_ = State::broken;
}

void Exchange::origin_closed() {
  reader_.finish();
  origin_keeps_alive_ = false;
  if (state_ != State::complete) state_ = State::broken;
}

void Exchange::note_failure(const HttpReply& reply) { filters_.failure(reply); }

Next Exchange::on_head(HttpHead& head) {
  head.upgrade = head.status == 101;
  const bool interim = head.status < 200 && !head.upgrade;
  if ((head.upgrade && !asked_upgrade_) || !filters_.response_head(head)) {
    state_ = State::broken;
    return Next::stop;
  }
  const bool bodiless = is_head_request_ || head.status < 200 || head.status == 204 || head.status == 304;
  origin_keeps_alive_ = head.keep_alive || (bodiless && head.version_1_1 && !head.field("Connection"));
  // A body without a length is chunked for a client that understands that, and ends with the connection
  // otherwise.
  const bool open_ended = !bodiless && !head.length;
  head.chunked = response_chunked_ = open_ended && client_is_1_1_;
  if (open_ended && !client_is_1_1_) client_keeps_alive_ = false;
  head.keep_alive = interim || client_may_stay();
  head.version_1_1 = client_is_1_1_;
  renew_hop_fields(head);
  if (!interim || client_is_1_1_) to_client_.append(as_bytes(head.serialize()));
  if (interim) return Next::no_body;
  client_keeps_alive_ = head.keep_alive;
  state_ = head.upgrade ? State::upgraded : State::in_body;
  if (head.upgrade) return Next::stop;
  return bodiless ? Next::no_body : Next::body;
}

void Exchange::on_body(Bytes piece) {
  append_body(to_client_, filters_.response_body(as_text(piece)).text(), response_chunked_);
}

bool Exchange::on_end() {
  if (state_ != State::in_body) return true;  // That was an interim response.
  append_body(to_client_, filters_.response_end(), response_chunked_);
  if (!filters_.has_failed()) append_end(to_client_, response_chunked_);
  state_ = filters_.has_failed() ? State::broken : State::complete;
  return false;
}

}  // namespace pvisor::engine
