#include "origin.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "pvisor/base/error.hpp"

namespace pvisor::engine {
namespace {

int to_bio_result(BIO* bio, Transfer transfer, int direction) {
  BIO_clear_retry_flags(bio);
  if (transfer.would_block()) BIO_set_flags(bio, direction | BIO_FLAGS_SHOULD_RETRY);
  errno = transfer.error;
  return transfer.error != 0 ? -1 : static_cast<int>(transfer.size);
}

/// OpenSSL reads and writes through the Upstream, so that TLS is counted and paced like everything else.
const BIO_METHOD* upstream_method() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "upstream");
    BIO_meth_set_write(made, [](BIO* bio, const char* data, int size) {
      const Bytes piece = as_bytes({data, static_cast<std::size_t>(size)});
      return to_bio_result(bio, static_cast<Upstream*>(BIO_get_data(bio))->send({&piece, 1}),
                           BIO_FLAGS_WRITE);
    });
    BIO_meth_set_read(made, [](BIO* bio, char* data, int size) {
      const MutableBytes into(reinterpret_cast<std::uint8_t*>(data), static_cast<std::size_t>(size));
      return to_bio_result(bio, static_cast<Upstream*>(BIO_get_data(bio))->receive(into), BIO_FLAGS_READ);
    });
    BIO_meth_set_ctrl(made,
                      [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
    return made;
  }();
  return method;
}

}  // namespace

TrustStore::~TrustStore() { SSL_CTX_free(context_); }

SSL_CTX* TrustStore::context() {
  if (context_ != nullptr) return context_;
  OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
  context_ = SSL_CTX_new(TLS_client_method());
  ensure(context_ != nullptr, "OpenSSL did not start");
  SSL_CTX_set_min_proto_version(context_, TLS1_2_VERSION);
  SSL_CTX_set_verify(context_, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_mode(context_, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                 SSL_MODE_RELEASE_BUFFERS);
  const std::string pem = std::move(authorities_);
  BIO* source = BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size()));
  while (X509* certificate = PEM_read_bio_X509_AUX(source, nullptr, nullptr, nullptr)) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context_), certificate);
    X509_free(certificate);
  }
  BIO_free(source);
  return context_;
}

Origin::Origin(std::unique_ptr<Upstream> upstream, policy::Destination destination, TrustStore* trust)
    : upstream_(std::move(upstream)), destination_(std::move(destination)) {
  if (trust == nullptr) return;
  tls_ = SSL_new(trust->context());
  BIO* bio = BIO_new(upstream_method());
  ensure(tls_ != nullptr && bio != nullptr, "no memory for TLS");
  BIO_set_data(bio, upstream_.get());
  BIO_set_init(bio, 1);
  SSL_set_bio(tls_, bio, bio);
  SSL_set_connect_state(tls_);
  std::string host = destination_.host.to_string();
  ensure(SSL_set1_host(tls_, host.c_str()) == 1, "no memory for TLS");  // It takes an address too.
  if (destination_.host.name() != nullptr) SSL_set_tlsext_host_name(tls_, host.data());
}

Origin::~Origin() { SSL_free(tls_); }

bool Origin::serves(const policy::Destination& destination, bool tls) const {
  return destination.host == destination_.host && destination.port == destination_.port &&
         destination.transport == destination_.transport && tls == (tls_ != nullptr);
}

Transfer Origin::send(Bytes data, const Callback& retry) {
  if (tls_ != nullptr) {
    ERR_clear_error();
    return conclude(SSL_write(tls_, data.data(), static_cast<int>(data.size())), retry);
  }
  const Transfer sent = upstream_->send({&data, 1});
  if (sent.would_block()) upstream_->when_writable(retry);
  if (sent.error != 0 && !sent.would_block()) error_ = error_text(sent.error);
  return sent;
}

Transfer Origin::receive(MutableBytes into, const Callback& retry) {
  if (tls_ != nullptr) {
    ERR_clear_error();
    return conclude(SSL_read(tls_, into.data(), static_cast<int>(into.size())), retry);
  }
  const Transfer received = upstream_->receive(into);
  if (received.would_block()) upstream_->when_readable(retry);
  if (received.error != 0 && !received.would_block()) error_ = error_text(received.error);
  return received;
}

Transfer Origin::conclude(int result, const Callback& retry) {
  if (result > 0) return {static_cast<std::size_t>(result)};
  const int problem = SSL_get_error(tls_, result);
  if (problem == SSL_ERROR_WANT_READ) upstream_->when_readable(retry);
  if (problem == SSL_ERROR_WANT_WRITE) upstream_->when_writable(retry);
  if (problem == SSL_ERROR_WANT_READ || problem == SSL_ERROR_WANT_WRITE) return {0, EAGAIN};
  // Many servers close without TLS's own goodbye. HTTP's framing still shows a body that was cut short.
  const bool closed = problem == SSL_ERROR_ZERO_RETURN || (problem == SSL_ERROR_SYSCALL && errno == 0);
  if (closed && SSL_is_init_finished(tls_) == 1) return {};
  if (const long verdict = SSL_get_verify_result(tls_); verdict != X509_V_OK) {
    error_ = fmt::format("its certificate was refused: {}", X509_verify_cert_error_string(verdict));
  } else if (error_.empty()) {
    const char* reason = ERR_reason_error_string(ERR_peek_error());
    error_ = fmt::format("TLS failed: {}", reason != nullptr ? reason : "the connection ended");
  }
  return {0, EPROTO};
}

}  // namespace pvisor::engine
