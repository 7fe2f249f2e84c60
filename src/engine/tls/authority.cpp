#include "pvisor/engine/tls/authority.hpp"

#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "pvisor/base/bytes.hpp"
#include "pvisor/base/error.hpp"

namespace pvisor::engine {
namespace {

using Extensions = std::initializer_list<std::pair<int, std::string>>;

void require(bool done) {
  if (!done) fail("OpenSSL could not make a certificate");
}

EVP_PKEY* make_key() {
  OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
  EVP_PKEY* key = EVP_EC_gen("P-256");
  require(key != nullptr);
  return key;
}

/// With no `issuer`, it is its own.
X509* make_certificate(EVP_PKEY* key, const std::string& unit, X509* issuer, EVP_PKEY* issuers_key,
                       Extensions extensions) {
  std::unique_ptr<X509, void (*)(X509*)> made(X509_new(), X509_free);
  X509* const certificate = made.get();
  std::uint64_t serial = 0;
  require(made && RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof serial) == 1);
  X509_set_version(certificate, X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), (serial >> 2U) | 1U);
  constexpr long day = 24 * 3600;
  X509_gmtime_adj(X509_getm_notBefore(certificate), -day);  // A guest's clock may be behind.
  X509_gmtime_adj(X509_getm_notAfter(certificate), 360 * day);
  // No common name, which some clients would hold to the name constraints.
  for (const auto& [field, text] :
       {std::pair<const char*, std::string>("O", "pvisor"), {"OU", unit.substr(0, 64)}})
    X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), field, MBSTRING_ASC, as_bytes(text).data(),
                               static_cast<int>(text.size()), -1, 0);
  if (issuer == nullptr) issuer = certificate;
  require(X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) == 1 &&
          X509_set_pubkey(certificate, key) == 1);
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  for (const auto& [kind, value] : extensions) {
    X509_EXTENSION* extension = X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str());
    require(extension != nullptr && X509_add_ext(certificate, extension, -1) == 1);
    X509_EXTENSION_free(extension);
  }
  require(X509_sign(certificate, issuers_key, EVP_sha256()) > 0);
  return made.release();
}

/// A kind of name that no constraint mentions is free, so both kinds always are.
std::string name_constraints(const std::vector<policy::Rule>& hosts) {
  std::string text = "critical,permitted;DNS:pvisor.invalid";
  bool has_address = false;
  for (const policy::Rule& rule : hosts) {
    if (rule.host.kind != policy::Pattern::Kind::network) {
      text += ",permitted;DNS:" + rule.host.name;
      if (rule.host.name == "localhost") text += ",permitted;IP:127.0.0.0/255.0.0.0";
      has_address |= rule.host.name == "localhost";
      continue;
    }
    const Subnet& network = rule.host.network;
    const IpAddress ones =
        IpAddress::parse(network.base.is_v4() ? "255.255.255.255" : "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff")
            .value();
    text +=
        fmt::format(",permitted;IP:{}/{}", network.base.to_string(), ones.masked(network.prefix).to_string());
    has_address = true;
  }
  return has_address ? text : text + ",excluded;IP:0.0.0.0/0.0.0.0,excluded;IP:::/::";
}

}  // namespace

Authority::Authority(const std::string& run_id, const std::vector<policy::Rule>& hosts)
    : key_(make_key(), EVP_PKEY_free),
      leaf_key_(make_key(), EVP_PKEY_free),
      certificate_(make_certificate(key_.get(), "run " + run_id, nullptr, key_.get(),
                                    {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                     {NID_key_usage, "critical,keyCertSign,cRLSign"},
                                     {NID_subject_key_identifier, "hash"},
                                     {NID_name_constraints, name_constraints(hosts)}}),
                   X509_free),
      context_(SSL_CTX_new(TLS_server_method()), SSL_CTX_free) {
  require(context_ != nullptr);
  // Tickets hold a session, so nothing is kept here for a client.
  SSL_CTX_set_session_cache_mode(context_.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context_.get(), 1);
  SSL_CTX_set_mode(context_.get(), SSL_MODE_NO_AUTO_CHAIN);
  // The quickest, since these bytes never leave the machine.
  SSL_CTX_set_ciphersuites(context_.get(),
                           "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
  SSL_CTX_set_options(context_.get(), SSL_OP_CIPHER_SERVER_PREFERENCE);
}

std::string Authority::certificate() const {
  const std::unique_ptr<BIO, int (*)(BIO*)> text(BIO_new(BIO_s_mem()), BIO_free);
  require(text && PEM_write_bio_X509(text.get(), certificate_.get()) == 1);
  char* data = nullptr;
  const long size = BIO_get_mem_data(text.get(), &data);
  return {data, static_cast<std::size_t>(size)};
}

void Authority::present(SSL* server, const policy::Host& name) {
  const std::string text = name.to_string();
  if (!leaves_.contains(text)) {
    if (leaves_.size() >= 1024) leaves_.clear();
    std::string names = (name.name() != nullptr ? "DNS:" : "IP:") + text;
    if (text == "localhost") names += ",IP:127.0.0.1";  // A connect to loopback carries no name.
    leaves_.try_emplace(text,
                        make_certificate(leaf_key_.get(), text, certificate_.get(), key_.get(),
                                         {{NID_basic_constraints, "critical,CA:FALSE"},
                                          {NID_key_usage, "critical,digitalSignature"},
                                          {NID_ext_key_usage, "serverAuth"},
                                          {NID_subject_key_identifier, "hash"},
                                          {NID_authority_key_identifier, "keyid:always"},
                                          {NID_subject_alt_name, names}}),
                        X509_free);
  }
  require(SSL_use_cert_and_key(server, leaves_.at(text).get(), leaf_key_.get(), nullptr, 1) == 1);
}

std::string make_java_store(const std::string& pem) {
  const std::unique_ptr<BIO, int (*)(BIO*)> source(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                                                   BIO_free);
  const auto number = [](std::size_t value) {
    return std::string(as_text(Writer().u32(static_cast<std::uint32_t>(value)).take()));
  };
  const auto name = [&](const std::string& text) { return number(text.size()).substr(2) + text; };
  std::string entries;
  std::size_t count = 0;
  unsigned char* der = nullptr;
  for (long size = 0;
       PEM_bytes_read_bio(&der, &size, nullptr, PEM_STRING_X509, source.get(), nullptr, nullptr) == 1;
       OPENSSL_free(der)) {
    // A trusted certificate, its alias, its date, its type and itself.
    entries += number(2) + name(std::to_string(++count)) + number(0) + number(0) + name("X.509") +
               number(static_cast<std::size_t>(size));
    entries += as_text(Bytes(der, static_cast<std::size_t>(size)));
  }
  const std::string store = number(0xfeedfeed) + number(2) + number(count) + entries;
  std::string signed_text;
  for (const char c : std::string_view("changeit")) signed_text += {'\0', c};
  signed_text += "Mighty Aphrodite" + store;  // The format's own salt.
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  SHA1(as_bytes(signed_text).data(), signed_text.size(), digest.data());
  return store + std::string(as_text(digest));
}

}  // namespace pvisor::engine
