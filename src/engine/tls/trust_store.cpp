#include "pvisor/engine/tls/trust_store.hpp"

#include <new>

#include <openssl/ssl.h>

namespace pvisor::engine {

TrustStore::~TrustStore() { SSL_CTX_free(context_); }

SSL_CTX* TrustStore::client_context() {
  if (context_ != nullptr) return context_;
  OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
  context_ = SSL_CTX_new(TLS_client_method());
  if (context_ == nullptr) throw std::bad_alloc();
  SSL_CTX_set_min_proto_version(context_, TLS1_2_VERSION);
  SSL_CTX_set_verify(context_, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_mode(context_, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                 SSL_MODE_RELEASE_BUFFERS);

  const std::string pem = std::move(pem_);
  BIO* source = BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size()));
  while (X509* certificate = PEM_read_bio_X509_AUX(source, nullptr, nullptr, nullptr)) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context_), certificate);
    X509_free(certificate);
  }
  BIO_free(source);
  return context_;
}

}  // namespace pvisor::engine
