#pragma once

#include <map>
#include <memory>

#include "pvisor/policy/rule.hpp"

struct evp_pkey_st;
struct ssl_ctx_st;
struct ssl_st;
struct x509_st;

namespace pvisor::engine {

/// One run's certificate authority. It can vouch only for the hosts whose TLS is ended, and its key never
/// leaves this process.
class Authority {
 public:
  Authority(const std::string& run_id, const std::vector<policy::Rule>& hosts);

  /// As PEM.
  std::string certificate() const;
  ssl_ctx_st* server_context() const { return context_.get(); }
  /// Gives `server` a certificate for `name`.
  void present(ssl_st* server, const policy::Host& name);

 private:
  template <typename Object>
  using Owned = std::unique_ptr<Object, void (*)(Object*)>;

  Owned<evp_pkey_st> key_;
  Owned<evp_pkey_st> leaf_key_;
  Owned<x509_st> certificate_;
  Owned<ssl_ctx_st> context_;
  std::map<std::string, Owned<x509_st>> leaves_;
};

/// A JKS file that trusts every certificate in `pem`, with Java's usual password.
std::string make_java_store(const std::string& pem);

}  // namespace pvisor::engine
