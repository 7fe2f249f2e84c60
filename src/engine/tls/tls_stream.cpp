#include "pvisor/engine/tls/tls_stream.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "pvisor/base/error.hpp"

namespace pvisor::engine {

struct TlsStream::Callbacks {
  static TlsStream& owner(BIO* bio) {
    BIO_clear_retry_flags(bio);
    return *static_cast<TlsStream*>(BIO_get_data(bio));
  }
  static TlsStream& owner(SSL* tls) { return *static_cast<TlsStream*>(BIO_get_data(SSL_get_rbio(tls))); }

  static int write(BIO* bio, const char* data, int size) {
    TlsStream& stream = owner(bio);
    // A peer can make OpenSSL write without end, by asking for key updates and reading nothing.
    if (stream.transport_.peer_closed() || stream.unsent_.size() > Budget::largest_window) return -1;
    stream.unsent_.append(as_bytes({data, static_cast<std::size_t>(size)}));
    return size;
  }

  static int read(BIO* bio, char* data, int size) {
    Stream& transport = owner(bio).transport_;
    std::size_t taken = 0;
    for (const Bytes piece : transport.read(Block::bulk_size).pieces)
      taken += as_text(piece).copy(data + taken, static_cast<std::size_t>(size) - taken);
    if (taken > 0) transport.consume(taken);
    if (taken == 0 && transport.input() == Input::open) BIO_set_retry_read(bio);
    return taken > 0 ? static_cast<int>(taken) : -1;
  }

  static const BIO_METHOD* method() {
    static const BIO_METHOD* const method = [] {
      BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "stream");
      BIO_meth_set_write(made, write);
      BIO_meth_set_read(made, read);
      BIO_meth_set_ctrl(made,
                        [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
      return made;
    }();
    return method;
  }

  static Reader extension(SSL* tls, unsigned type) {
    const unsigned char* data = nullptr;
    std::size_t size = 0;
    SSL_client_hello_get0_ext(tls, type, &data, &size);
    Reader reader(Bytes(data, size));
    reader.u16();  // The length of its list.
    return reader;
  }

  static int on_hello(SSL* tls, int* /*alert*/, void* /*unused*/) {
    TlsStream& stream = owner(tls);
    if (stream.answer_) return SSL_CLIENT_HELLO_SUCCESS;
    Reader names = extension(tls, TLSEXT_TYPE_server_name);
    names.u8();
    stream.hello_ = {std::string(as_text(names.take(names.u16())))};
    Reader protocols = extension(tls, TLSEXT_TYPE_application_layer_protocol_negotiation);
    for (Bytes name; !(name = protocols.take(protocols.u8())).empty() && stream.hello_.protocols.size() < 16;)
      stream.hello_.protocols.emplace_back(as_text(name));
    return SSL_CLIENT_HELLO_RETRY;
  }

  static int choose_protocol(SSL* tls, const unsigned char** chosen, unsigned char* size,
                             const unsigned char* /*offered*/, unsigned /*offered_size*/, void* /*unused*/) {
    const Bytes protocol = as_bytes(owner(tls).answer_.value());
    *chosen = protocol.data();
    *size = static_cast<unsigned char>(protocol.size());
    return protocol.empty() ? SSL_TLSEXT_ERR_NOACK : SSL_TLSEXT_ERR_OK;
  }
};

TlsStream::TlsStream(Reactor& reactor, Budget& budget, std::unique_ptr<Stream> transport, TrustStore& trust,
                     const policy::Host& server, const Strings& protocols)
    : reactor_(reactor), budget_(budget), own_transport_(std::move(transport)), transport_(*own_transport_) {
  open(trust.client_context());
  SSL_set_connect_state(tls_);
  std::string list;
  for (const std::string& protocol : protocols) list += static_cast<char>(protocol.size()) + protocol;
  if (!list.empty()) SSL_set_alpn_protos(tls_, as_bytes(list).data(), static_cast<unsigned>(list.size()));
  trust.expect_server(tls_, server);
}

TlsStream::TlsStream(Reactor& reactor, Budget& budget, Stream& transport, Authority& authority)
    : reactor_(reactor), budget_(budget), transport_(transport), authority_(&authority) {
  SSL_CTX_set_client_hello_cb(authority.server_context(), Callbacks::on_hello, nullptr);
  SSL_CTX_set_alpn_select_cb(authority.server_context(), Callbacks::choose_protocol, nullptr);
  open(authority.server_context());
  SSL_set_accept_state(tls_);
}

TlsStream::~TlsStream() {
  if (!own_transport_) transport_.on_ready(nullptr);
  // Otherwise OpenSSL would take the session for broken, and not resume it.
  if (SSL_is_init_finished(tls_) == 1) SSL_set_shutdown(tls_, SSL_SENT_SHUTDOWN);
  SSL_free(tls_);
}

void TlsStream::open(SSL_CTX* context) {
  tls_ = SSL_new(context);
  BIO* bio = tls_ != nullptr ? BIO_new(Callbacks::method()) : nullptr;
  if (bio == nullptr) throw std::bad_alloc();
  SSL_set_min_proto_version(tls_, TLS1_2_VERSION);
  SSL_set_options(tls_, SSL_OP_NO_RENEGOTIATION);
  SSL_set_mode(tls_, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_set_read_ahead(tls_, 1);
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(tls_, bio, bio);
  transport_.on_ready([this] {
    flush();
    notify();
  });
}

TlsStream::Handshake TlsStream::shake_hands() {
  if (end_ == Input::reset) return Handshake::failed;
  ERR_clear_error();
  const int problem = SSL_get_error(tls_, SSL_do_handshake(tls_));
  Handshake state = problem == SSL_ERROR_NONE ? Handshake::done : Handshake::under_way;
  if (problem == SSL_ERROR_WANT_CLIENT_HELLO_CB) state = Handshake::awaits_answer;
  if (state == Handshake::under_way && problem != SSL_ERROR_WANT_READ) {
    note_failure();
    state = Handshake::failed;
  }
  flush();
  return state;
}

void TlsStream::answer(const policy::Host& name, std::string protocol) {
  authority_->present(tls_, name);
  answer_ = std::move(protocol);
}

std::string_view TlsStream::protocol() const {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(tls_, &name, &size);
  return as_text(Bytes(name, size));
}

Received TlsStream::read(std::size_t wanted) {
  if (!held_ && end_ == Input::open) decrypt(wanted);
  if (!held_) return {};
  return {{&unread_, 1}, unread_.size(), nullptr, end_ == Input::finished};
}

void TlsStream::consume(std::size_t size) {
  unread_ = unread_.subspan(size);
  if (!unread_.empty()) return;
  held_.reset();
  charge_.set(unsent_.capacity());
  if (may_hold_more_) notify_soon();  // The transport has no news of that.
}

std::size_t TlsStream::room() {
  flush();
  return unsent_.empty() ? std::min(transport_.room(), budget_.window()) : 0;
}

std::size_t TlsStream::write(const Received& data) {
  const std::size_t most = std::min(Block::bulk_size, budget_.window());
  const std::size_t plain = std::min(data.size, most);
  unsent_.reserve(plain + plain / 256 + 64);  // With the records' framing.
  std::size_t taken = 0;
  bool goes_on = true;
  for (const Bytes piece : data.pieces) {
    std::size_t size = 0;
    if (piece.empty() || !goes_on || taken == most) continue;
    ERR_clear_error();
    goes_on = SSL_write_ex(tls_, piece.data(), std::min(piece.size(), most - taken), &size) == 1;
    if (!goes_on && !would_block() && !transport_.peer_closed()) note_failure();
    taken += size;
  }
  flush();
  if (goes_on && taken < data.size && unsent_.empty()) notify_soon();
  return taken;
}

void TlsStream::shut_down() {
  if (SSL_is_init_finished(tls_) == 1) SSL_shutdown(tls_);
  shuts_down_ = true;
  flush();
}

std::size_t TlsStream::undelivered() {
  const std::size_t size = transport_.undelivered();
  follow_transport();
  return peer_closed() ? size : size + unsent_.size();
}

void TlsStream::close(bool reset) {
  if (!reset) flush();
  unsent_.clear();
  transport_.close(reset);
}

void TlsStream::flush() {
  while (!unsent_.empty() && !transport_.peer_closed() && transport_.room() > 0) {
    const Bytes piece = unsent_.front();
    const std::size_t taken = transport_.write({{&piece, 1}, piece.size()});
    unsent_.consume(taken);
    if (taken == 0) break;
  }
  if (unsent_.empty() || transport_.peer_closed()) unsent_.clear();
  if (unsent_.empty() && std::exchange(shuts_down_, false)) transport_.shut_down();
  charge_.set(unsent_.capacity() + (held_ ? held_->capacity() : 0));
  follow_transport();
}

void TlsStream::decrypt(std::size_t wanted) {
  const bool was_shaking_hands = SSL_is_init_finished(tls_) == 0;
  // Most calls find nothing, and OpenSSL would set up its buffers to learn that.
  may_hold_more_ = was_shaking_hands || SSL_has_pending(tls_) == 1 ||
                   transport_.read(Block::bulk_size).size > 0 || transport_.input() != Input::open;
  if (!may_hold_more_) return;
  Block block = budget_.block(std::min(wanted, Block::usual_size));
  std::size_t size = 0;
  for (std::size_t more = 0; size < block.capacity() && may_hold_more_; size += more) {
    ERR_clear_error();
    may_hold_more_ = SSL_read_ex(tls_, block.space().data() + size, block.capacity() - size, &more) == 1;
    if (!may_hold_more_ && !would_block()) note_end();
    if (!may_hold_more_) more = 0;
  }
  // A write may be waiting for the handshake that this read has completed.
  if (was_shaking_hands && SSL_is_init_finished(tls_) == 1) notify_soon();
  if (size > 0) {
    unread_ = block.first(size);
    held_ = std::move(block);
  }
  flush();
}

bool TlsStream::would_block() const { return SSL_get_error(tls_, 0) == SSL_ERROR_WANT_READ; }

void TlsStream::note_end() {
  const int problem = SSL_get_error(tls_, 0);
  // Many peers close without close_notify. HTTP's framing still shows a body that was cut short.
  const bool closed = problem == SSL_ERROR_ZERO_RETURN ||
                      (problem == SSL_ERROR_SYSCALL && transport_.input() == Input::finished);
  if (!closed || SSL_is_init_finished(tls_) == 0) return note_failure();
  end_ = Input::finished;
}

void TlsStream::note_failure() {
  end_ = Input::reset;
  follow_transport();
  if (const long result = SSL_get_verify_result(tls_); result != X509_V_OK)
    return note_peer_closed(
        fmt::format("its certificate was refused: {}", X509_verify_cert_error_string(result)));
  peer_refused_certificate_ =
      contains(std::array{SSL_R_TLSV1_ALERT_UNKNOWN_CA, SSL_R_SSLV3_ALERT_BAD_CERTIFICATE,
                          SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN},
               ERR_GET_REASON(ERR_peek_error()));
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  note_peer_closed(fmt::format("TLS failed: {}", reason != nullptr ? reason : "the connection ended"));
}

void TlsStream::follow_transport() {
  if (transport_.peer_closed()) note_peer_closed(transport_.error());
}

void TlsStream::notify_soon() {
  reactor_.post(lifetime_.guard([this] { notify(); }));
}

}  // namespace pvisor::engine
