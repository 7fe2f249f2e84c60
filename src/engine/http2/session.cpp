#include "pvisor/engine/http2/session.hpp"

#include <nghttp2/nghttp2.h>

#include "pvisor/base/limits.hpp"
#include "pvisor/base/text.hpp"

namespace pvisor::engine {
namespace {

constexpr std::int32_t stream_window = 1 << 20;
/// A few streams whose readers have stalled leave room for the rest.
constexpr std::int32_t connection_window = 16 << 20;

/// It points into `head`. nghttp2 copies it, and puts the names in lower case.
class FieldList {
 public:
  void add(std::string_view name, std::string_view value) {
    const auto bytes = [](std::string_view text) { return const_cast<std::uint8_t*>(as_bytes(text).data()); };
    fields_.push_back({bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
  }
  FieldList& add(const HttpHead& head) {
    for (const HttpField& field : head.fields) {
      if (head.method.empty() || !is_same_name(field.name, "Host")) add(field.name, field.value);
    }
    return *this;
  }
  const nghttp2_nv* data() const { return fields_.data(); }
  std::size_t size() const { return fields_.size(); }

 private:
  std::vector<nghttp2_nv> fields_;
};

}  // namespace

struct Http2Session::Callbacks {
  static Http2Session& self(void* data) { return *static_cast<Http2Session*>(data); }
  static bool ends_stream(const nghttp2_frame* frame) {
    return (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
           (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
  }

  static int on_begin_headers(nghttp2_session* /*session*/, const nghttp2_frame* /*frame*/, void* data) {
    self(data).head_ = {};
    self(data).head_.fields.reserve(12);
    self(data).head_size_ = 0;
    return 0;
  }

  static int on_header(nghttp2_session* /*session*/, const nghttp2_frame* /*frame*/,
                       const std::uint8_t* name_data, std::size_t name_size, const std::uint8_t* value_data,
                       std::size_t value_size, std::uint8_t /*flags*/, void* data) {
    HttpHead& head = self(data).head_;
    const std::string_view name = as_text(Bytes(name_data, name_size));
    const std::string_view value = as_text(Bytes(value_data, value_size));
    if ((self(data).head_size_ += name_size + value_size + 32) > largest_head)
      return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    if (name == ":method") head.method = value;
    if (name == ":path") head.target = value;
    if (name == ":status") head.status = static_cast<unsigned>(parse_number(value).value_or(0));
    if (name == ":authority") head.fields.push_back({"host", std::string(value)});
    if (name == "content-length") head.length = parse_number(value);
    if (!name.starts_with(':')) head.fields.push_back({std::string(name), std::string(value)});
    return 0;
  }

  static int on_frame(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* data) {
    Handler& handler = self(data).handler_;
    if (frame->hd.type == NGHTTP2_HEADERS)
      handler.on_head(frame->hd.stream_id, std::move(self(data).head_), ends_stream(frame));
    if (frame->hd.type == NGHTTP2_GOAWAY) handler.on_going_away();
    if (ends_stream(frame)) handler.on_end(frame->hd.stream_id);
    return 0;
  }

  static ssize_t read_body(nghttp2_session* session, Id stream, std::uint8_t* into, std::size_t room,
                           std::uint32_t* flags, nghttp2_data_source* /*source*/, void* data) {
    Outgoing* body = self(data).handler_.outgoing(stream);
    if (body == nullptr) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    const std::size_t size = std::min(room, body->data.size());
    std::copy_n(body->data.front().begin(), size, into);
    body->data.consume(size);
    if (body->data.empty()) body->data.clear();
    self(data).handler_.on_taken(stream, size);
    if (!body->has_ended || !body->data.empty())
      return size > 0 ? static_cast<ssize_t>(size) : ssize_t{NGHTTP2_ERR_DEFERRED};
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (body->trailers) {
      *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
      FieldList fields;
      fields.add(*body->trailers);
      nghttp2_submit_trailer(session, stream, fields.data(), fields.size());
    }
    return static_cast<ssize_t>(size);
  }

  static const nghttp2_session_callbacks* all() {
    static const nghttp2_session_callbacks* const callbacks = [] {
      nghttp2_session_callbacks* made = nullptr;
      if (nghttp2_session_callbacks_new(&made) != 0) throw std::bad_alloc();
      nghttp2_session_callbacks_set_on_begin_headers_callback(made, on_begin_headers);
      nghttp2_session_callbacks_set_on_header_callback(made, on_header);
      nghttp2_session_callbacks_set_on_frame_recv_callback(made, on_frame);
      nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
          made, [](nghttp2_session*, std::uint8_t, Id stream, const std::uint8_t* bytes, std::size_t size,
                   void* data) {
            self(data).handler_.on_data(stream, {bytes, size});
            return 0;
          });

      nghttp2_session_callbacks_set_on_stream_close_callback(
          made, [](nghttp2_session*, Id stream, std::uint32_t error, void* data) {
            self(data).handler_.on_closed(stream, error);
            return 0;
          });
      return made;
    }();
    return callbacks;
  }

  static constexpr nghttp2_data_provider body{{}, read_body};
};

Http2Session::Http2Session(Role role, Handler& handler) : handler_(handler) {
  nghttp2_option* options = nullptr;
  if (nghttp2_option_new(&options) != 0) throw std::bad_alloc();
  nghttp2_option_set_no_auto_window_update(options, 1);
  const int error = (role == Role::server ? nghttp2_session_server_new2 : nghttp2_session_client_new2)(
      &session_, Callbacks::all(), this, options);
  nghttp2_option_del(options);
  if (error != 0) throw std::bad_alloc();
  const std::array<nghttp2_settings_entry, 2> settings{
      {{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, stream_window},
       role == Role::server ? nghttp2_settings_entry{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, most_streams}
                            : nghttp2_settings_entry{NGHTTP2_SETTINGS_ENABLE_PUSH, 0}}};
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0, connection_window);
}

Http2Session::~Http2Session() { nghttp2_session_del(session_); }

void Http2Session::receive(Bytes data) {
  if (!is_broken_) is_broken_ = nghttp2_session_mem_recv(session_, data.data(), data.size()) < 0;
}

void Http2Session::send(ByteQueue& output, std::size_t most) {
  const std::uint8_t* data = nullptr;
  while (!is_broken_ && output.size() < most) {
    const ssize_t size = nghttp2_session_mem_send(session_, &data);
    is_broken_ = size < 0;
    if (size <= 0) return;
    output.append({data, static_cast<std::size_t>(size)});
  }
}

bool Http2Session::is_over() const {
  return is_broken_ ||
         (nghttp2_session_want_read(session_) == 0 && nghttp2_session_want_write(session_) == 0);
}

Http2Session::Id Http2Session::request(const HttpHead& head, bool tls, bool has_body) {
  FieldList fields;
  fields.add(":method", head.method);
  fields.add(":scheme", tls ? "https" : "http");
  fields.add(":authority", head.field("Host").value_or(""));
  fields.add(":path", head.target);
  fields.add(head);
  return nghttp2_submit_request(session_, nullptr, fields.data(), fields.size(),
                                has_body ? &Callbacks::body : nullptr, nullptr);
}

void Http2Session::respond(Id stream, const HttpHead& head, bool has_body) {
  const std::string status = std::to_string(head.status);
  FieldList fields;
  fields.add(":status", status);
  fields.add(head);
  if (head.status < 200) {
    nghttp2_submit_headers(session_, NGHTTP2_FLAG_NONE, stream, nullptr, fields.data(), fields.size(),
                           nullptr);
  } else {
    nghttp2_submit_response(session_, stream, fields.data(), fields.size(),
                            has_body ? &Callbacks::body : nullptr);
  }
}

void Http2Session::resume(Id stream) { nghttp2_session_resume_data(session_, stream); }

void Http2Session::reset(Id stream, std::uint32_t error) {
  nghttp2_submit_rst_stream(session_, NGHTTP2_FLAG_NONE, stream, error);
}

void Http2Session::consume(Id stream, std::size_t size) {
  if (size > 0) nghttp2_session_consume(session_, stream, size);
}

void Http2Session::go_away() {
  if (!std::exchange(is_going_away_, true))
    nghttp2_submit_goaway(session_, NGHTTP2_FLAG_NONE, nghttp2_session_get_last_proc_stream_id(session_),
                          NGHTTP2_NO_ERROR, nullptr, 0);
}

}  // namespace pvisor::engine
