#pragma once

#include <memory>

#include "pvisor/engine/flow/upstream.hpp"

struct ssl_st;
struct ssl_ctx_st;

namespace pvisor::engine {

/// The authorities that one run's caller trusts. They are parsed when first needed.
class TrustStore {
 public:
  explicit TrustStore(std::string authorities) : authorities_(std::move(authorities)) {}
  TrustStore(const TrustStore&) = delete;
  ~TrustStore();

  ssl_ctx_st* context();

 private:
  std::string authorities_;
  ssl_ctx_st* context_ = nullptr;
};

/// An upstream as HTTP sees it: plain, or inside TLS with the certificate verified.
class Origin {
 public:
  Origin(std::unique_ptr<Upstream> upstream, policy::Destination destination, TrustStore* trust);
  Origin(const Origin&) = delete;
  ~Origin();

  bool serves(const policy::Destination& destination, bool tls) const;
  Upstream& upstream() { return *upstream_; }
  /// Null inside TLS.
  std::unique_ptr<Upstream> release() { return tls_ == nullptr ? std::move(upstream_) : nullptr; }

  // Where either would block, it arranges for `retry` to be called.
  Transfer send(Bytes data, const Callback& retry);
  Transfer receive(MutableBytes into, const Callback& retry);
  /// Why the last of them failed.
  const std::string& error() const { return error_; }

 private:
  Transfer conclude(int result, const Callback& retry);

  std::unique_ptr<Upstream> upstream_;
  policy::Destination destination_;
  ssl_st* tls_ = nullptr;
  std::string error_;
};

}  // namespace pvisor::engine
