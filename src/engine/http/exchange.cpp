#include "pvisor/engine/http/exchange.hpp"

#include "framing.hpp"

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
  renew_hop_fields(request);
  request.remove("Host");
  request.fields.insert(request.fields.begin(), {"Host", host});
  for (const auto& filter : filters_) filter->on_request_head(request);
  to_origin.append(as_bytes(request.serialize()));
}

void Exchange::request_body(std::string_view piece) { append_body(to_origin, piece, request_chunked_); }

void Exchange::request_end() {
  append_end(to_origin, request_chunked_);
  request_complete_ = true;
}

Bytes Exchange::from_origin(Bytes data) {
  const Bytes rest = reader_.feed(data);
  if (reader_.fault() != HttpReader::Fault::none) state_ = State::broken;
  return rest;
}

void Exchange::origin_closed() {
  reader_.finish();
  origin_keeps_alive_ = false;
  if (state_ != State::complete) state_ = State::broken;
}

void Exchange::note_failure(const HttpReply& reply) {
  for (const auto& filter : filters_) filter->on_failure(reply);
}

Next Exchange::on_head(HttpHead& head) {
  head.upgrade = head.status == 101;
  const bool interim = head.status < 200 && !head.upgrade;
  bool may_pass = !head.upgrade || asked_upgrade_;
  for (const auto& filter : filters_) may_pass &= filter->on_response_head(head);
  if (!may_pass) {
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
  if (filters_.empty()) return append_body(to_client_, as_text(piece), response_chunked_);
  std::string text(as_text(piece));
  for (const auto& filter : filters_) text = filter->on_response_body(std::move(text));
  append_body(to_client_, text, response_chunked_);
}

bool Exchange::on_end() {
  if (state_ != State::in_body) return true;  // That was an interim response.
  std::string held_back;
  for (const auto& filter : filters_) {
    held_back = filter->on_response_body(std::move(held_back));
    held_back += filter->on_response_end();
  }
  append_body(to_client_, held_back, response_chunked_);
  append_end(to_client_, response_chunked_);
  state_ = State::complete;
  return false;
}

}  // namespace pvisor::engine
