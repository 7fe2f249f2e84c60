#pragma once

#include <memory>

#include "pvisor/engine/message/http_reader.hpp"

struct nghttp2_session;

namespace pvisor::engine {

/// One end of an HTTP/2 connection, by nghttp2, in terms of heads and bytes. It does no I/O.
class Http2Session {
 public:
  using Id = std::int32_t;
  enum class Role { server, client };

  /// What is still to be sent of a body.
  struct Outgoing {
    ByteQueue data;
    bool has_ended = false;
    std::optional<HttpHead> trailers;
  };

  class Handler {
   public:
    /// A head, or trailers. `:authority` comes as a Host field.
    virtual void on_head(Id stream, HttpHead head, bool ends_stream) = 0;
    /// It counts against the windows until it is `consume`d.
    virtual void on_data(Id stream, Bytes data) = 0;
    virtual void on_end(Id stream) = 0;
    virtual void on_closed(Id stream, std::uint32_t error) = 0;
    virtual void on_going_away() = 0;
    /// The stream can send more. Nothing if it has been given up.
    virtual Outgoing* outgoing(Id stream) = 0;
    virtual void on_taken(Id stream, std::size_t size) = 0;

   protected:
    ~Handler() = default;
  };

  static constexpr std::uint32_t most_streams = 128;

  Http2Session(Role role, Handler& handler);
  Http2Session(const Http2Session&) = delete;
  ~Http2Session();

  void receive(Bytes data);
  /// Adds frames to `output` until that holds about `most` bytes.
  void send(ByteQueue& output, std::size_t most);
  /// Whether there is nothing more to say or hear.
  bool is_over() const;

  /// Negative if no more streams can be made.
  Id request(const HttpHead& head, bool tls, bool has_body);
  void respond(Id stream, const HttpHead& head, bool has_body);
  /// There is more in its Outgoing.
  void resume(Id stream);
  void reset(Id stream, std::uint32_t error);
  void consume(Id stream, std::size_t size);
  /// Lets the streams under way finish.
  void go_away();

 private:
  struct Callbacks;

  Handler& handler_;
  nghttp2_session* session_ = nullptr;
  HttpHead head_;  // A header block is never interleaved with another.
  std::size_t head_size_ = 0;
  bool is_broken_ = false;
  bool is_going_away_ = false;
};

}  // namespace pvisor::engine
