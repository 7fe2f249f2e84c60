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

  // In the order that browsers offer them, which is the quickest first.
  SSL_CTX_set_ciphersuites(context_,
                           "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
  SSL_CTX_set_verify(context_, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_app_data(context_, this);
  SSL_CTX_set_session_cache_mode(context_, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL_STORE);
  SSL_CTX_sess_set_new_cb(context_, [](SSL* client, SSL_SESSION* session) {
    const char* name = SSL_get_servername(client, TLSEXT_NAMETYPE_host_name);
    auto& sessions = static_cast<TrustStore*>(SSL_CTX_get_app_data(SSL_get_SSL_CTX(client)))->sessions_;
    if (sessions.size() >= 256) sessions.clear();
    // A copy, since OpenSSL spoils a session that it has used once.
    if (name != nullptr) sessions.insert_or_assign(name, Session(SSL_SESSION_dup(session), SSL_SESSION_free));
    return 0;
  });

  const std::string pem = std::move(pem_);
  BIO* source = BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size()));
  while (X509* certificate = PEM_read_bio_X509_AUX(source, nullptr, nullptr, nullptr)) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context_), certificate);
    X509_free(certificate);
  }
  BIO_free(source);
  return context_;
}

void TrustStore::expect_server(SSL* client, const policy::Host& server) {
  std::string text = server.to_string();
  if (SSL_set1_host(client, text.c_str()) != 1) throw std::bad_alloc();  // It takes an address too.
  if (server.name() == nullptr) return;
  SSL_set_tlsext_host_name(client, text.data());
  if (const auto known = sessions_.find(text); known != sessions_.end() && known->second)
    SSL_set_session(client, known->second.get());
}

}  // namespace pvisor::engine
