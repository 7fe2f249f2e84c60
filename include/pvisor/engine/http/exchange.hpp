#pragma once

#include "pvisor/engine/http/handler.hpp"
#include "pvisor/engine/message/websocket.hpp"

namespace pvisor::engine {

/// One request and its response, rewritten from one connection onto the other. It does no I/O.
class Exchange final : HttpReader::Handler {
 public:
  enum class State { awaiting_head, in_body, complete, upgraded, broken };

  Exchange(HttpHead request, FilterChain filters, ByteQueue& to_client);

  void request_body(std::string_view piece);
  void request_end();
  /// Returns what it did not take: what follows the response, or would make too much of it at once.
  Bytes from_origin(Bytes data);
  /// Whether the connection goes on as a WebSocket whose messages the filters see.
  bool carries_messages() const { return state_ == State::upgraded && !filters_.empty(); }
  void from_client(Bytes frames);
  void origin_closed();
  void note_failure(const HttpReply& reply);

  State state() const { return state_; }
  bool request_has_body() const { return request_has_body_; }
  bool request_complete() const { return request_complete_; }
  bool client_may_stay() const { return client_keeps_alive_ && request_complete_; }
  bool origin_may_stay() const { return origin_keeps_alive_ && request_complete_ && to_origin.empty(); }

  ByteQueue to_origin;

 private:
  HttpReader::Next on_head(HttpHead& head) override;
  void on_body(Bytes piece) override;
  bool on_end() override;

  Bytes read_response(Bytes data);
  void read_frames(Bytes data);

  WebSocketReader client_frames_;
  WebSocketReader server_frames_;
  ByteQueue& to_client_;
  FilterChain filters_;
  HttpReader reader_{HttpReader::Side::responses, *this};
  State state_ = State::awaiting_head;
  bool is_head_request_;
  bool asked_upgrade_;
  bool client_is_1_1_;
  bool client_keeps_alive_;
  bool request_chunked_;
  bool request_has_body_;
  bool request_complete_ = false;
  bool response_chunked_ = false;
  bool origin_keeps_alive_ = false;
};

}  // namespace pvisor::engine
