#include "pvisor/engine/tls/tls_stream.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "pvisor/base/error.hpp"

namespace pvisor::engine {
namespace {

Stream& transport_of(BIO* bio) {
  BIO_clear_retry_flags(bio);
  return *static_cast<Stream*>(BIO_get_data(bio));
}

int write_to_transport(BIO* bio, const char* data, int size) {
  Stream& transport = transport_of(bio);
  const Bytes piece = as_bytes({data, static_cast<std::size_t>(size)});
  const std::size_t taken = transport.room() > 0 ? transport.write({{&piece, 1}, piece.size()}) : 0;
  if (taken == 0 && !transport.peer_closed()) BIO_set_retry_write(bio);
  return taken > 0 ? static_cast<int>(taken) : -1;
}

int read_from_transport(BIO* bio, char* data, int size) {
  Stream& transport = transport_of(bio);
  const Received received = transport.read(Block::usual_size);
  if (received.size == 0) {
    if (transport.input() == Stream::Input::open) BIO_set_retry_read(bio);
    return -1;
  }
  const std::size_t taken = as_text(received.pieces[0]).copy(data, static_cast<std::size_t>(size));
  transport.consume(taken);
  return static_cast<int>(taken);
}

const BIO_METHOD* stream_method() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "stream");
    BIO_meth_set_write(made, write_to_transport);
    BIO_meth_set_read(made, read_from_transport);
    BIO_meth_set_ctrl(made,
                      [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
    return made;
  }();
  return method;
}

class TlsStream final : public Stream {
 public:
  TlsStream(Reactor& reactor, Budget& budget, std::unique_ptr<Stream> transport, SSL_CTX* context)
      : reactor_(reactor),
        budget_(budget),
        charge_(budget),
        transport_(std::move(transport)),
        tls_(SSL_new(context), SSL_free) {
    BIO* bio = tls_ ? BIO_new(stream_method()) : nullptr;
    if (bio == nullptr) throw std::bad_alloc();
    BIO_set_data(bio, transport_.get());
    BIO_set_init(bio, 1);
    SSL_set_bio(tls_.get(), bio, bio);
    transport_->on_ready([this] {
      follow_transport();
      notify();
    });
  }

  void expect_server(const policy::Host& server) {
    std::string text = server.to_string();
    SSL_set_connect_state(tls_.get());
    if (SSL_set1_host(tls_.get(), text.c_str()) != 1) throw std::bad_alloc();  // It takes an address too.
    if (server.name() != nullptr) SSL_set_tlsext_host_name(tls_.get(), text.data());
  }

  Received read(std::size_t wanted) override {
    if (!held_ && end_ == Input::open) decrypt(wanted);
    if (!held_) return {};
    return {{&unread_, 1}, unread_.size(), nullptr, end_ == Input::finished};
  }

  void consume(std::size_t size) override {
    unread_ = unread_.subspan(size);
    if (!unread_.empty()) return;
    held_.reset();
    charge_.set(0);
    if (end_ == Input::open) notify_soon();  // OpenSSL may hold more, of which the transport has no news.
  }

  Input input() const override { return held_ ? Input::open : end_; }
  std::size_t room() override { return transport_->room(); }

  std::size_t write(const Received& data) override {
    std::size_t taken = 0;
    for (Bytes piece : data.pieces) {
      while (!piece.empty()) {
        std::size_t size = 0;
        ERR_clear_error();
        if (SSL_write_ex(tls_.get(), piece.data(), piece.size(), &size) != 1) {
          if (!would_block() && !transport_->peer_closed()) note_failure();
          follow_transport();
          return taken;
        }
        taken += size;
        piece = piece.subspan(size);
      }
    }
    return taken;
  }

  void shut_down() override {
    if (SSL_is_init_finished(tls_.get()) == 1) SSL_shutdown(tls_.get());
    transport_->shut_down();
  }

  std::size_t undelivered() override {
    const std::size_t size = transport_->undelivered();
    follow_transport();
    return size;
  }

  void close(bool reset) override { transport_->close(reset); }

 private:
  void decrypt(std::size_t wanted) {
    const bool was_shaking_hands = SSL_is_init_finished(tls_.get()) == 0;
    Block block = budget_.block(std::min(wanted, Block::usual_size));
    std::size_t size = 0;
    for (std::size_t more = 0; size < block.capacity(); size += more) {
      ERR_clear_error();
      if (SSL_read_ex(tls_.get(), block.space().data() + size, block.capacity() - size, &more) == 1) continue;
      if (!would_block()) note_end();
      break;
    }
    // A write may be waiting for the handshake that this read has completed.
    if (was_shaking_hands && SSL_is_init_finished(tls_.get()) == 1) notify_soon();
    if (size == 0) return;
    unread_ = block.first(size);
    charge_.set(block.capacity());
    held_ = std::move(block);
  }

  bool would_block() const {
    const int problem = SSL_get_error(tls_.get(), 0);
    return problem == SSL_ERROR_WANT_READ || problem == SSL_ERROR_WANT_WRITE;
  }

  void note_end() {
    const int problem = SSL_get_error(tls_.get(), 0);
    // Many servers close without close_notify. HTTP's framing still shows a body that was cut short.
    const bool closed = problem == SSL_ERROR_ZERO_RETURN ||
                        (problem == SSL_ERROR_SYSCALL && transport_->input() == Input::finished);
    if (!closed || SSL_is_init_finished(tls_.get()) == 0) return note_failure();
    end_ = Input::finished;
  }

  void note_failure() {
    end_ = Input::reset;
    follow_transport();
    if (const long result = SSL_get_verify_result(tls_.get()); result != X509_V_OK)
      return note_peer_closed(
          fmt::format("its certificate was refused: {}", X509_verify_cert_error_string(result)));
    const char* reason = ERR_reason_error_string(ERR_peek_error());
    note_peer_closed(fmt::format("TLS failed: {}", reason != nullptr ? reason : "the connection ended"));
  }

  void follow_transport() {
    if (transport_->peer_closed()) note_peer_closed(transport_->error());
  }

  void notify_soon() {
    reactor_.post(lifetime_.guard([this] { notify(); }));
  }

  Reactor& reactor_;
  Budget& budget_;
  Budget::Charge charge_;
  std::unique_ptr<Stream> transport_;
  std::unique_ptr<SSL, void (*)(SSL*)> tls_;
  std::optional<Block> held_;
  Bytes unread_;  // In `held_`.
  Input end_ = Input::open;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<Stream> connect_tls(Reactor& reactor, Budget& budget, std::unique_ptr<Stream> transport,
                                    TrustStore& trust, const policy::Host& server) {
  auto stream = std::make_unique<TlsStream>(reactor, budget, std::move(transport), trust.client_context());
  stream->expect_server(server);
  return stream;
}

}  // namespace pvisor::engine
