#pragma once

#include <string>

struct ssl_ctx_st;

namespace pvisor::engine {

/// The certificate authorities that the run's caller trusts. They are parsed when first needed.
class TrustStore {
 public:
  explicit TrustStore(std::string pem) : pem_(std::move(pem)) {}
  TrustStore(const TrustStore&) = delete;
  ~TrustStore();

  /// For a client that verifies its server by them.
  ssl_ctx_st* client_context();

 private:
  std::string pem_;
  ssl_ctx_st* context_ = nullptr;
};

}  // namespace pvisor::engine
