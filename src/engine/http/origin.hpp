#pragma once

#include <memory>

#include "pvisor/engine/flow/upstream.hpp"

struct ssl_st;
struct ssl_ctx_st;

namespace pvisor::http {

/// The authorities that one run's caller trusts. They are parsed when first needed.
class Trust {
 public:
  explicit Trust(std::string authorities) : authorities_(std::move(authorities)) {}
  Trust(const Trust&) = delete;
  ~Trust();

  ssl_ctx_st* context();

 private:
  std::string authorities_;
  ssl_ctx_st* context_ = nullptr;
};

/// An upstream as HTTP sees it: plain, or inside TLS with the certificate verified.
class Origin {
 public:
  Origin(std::unique_ptr<egress::Upstream> upstream, policy::Destination destination, Trust* trust);
  Origin(const Origin&) = delete;
  ~Origin();

  bool serves(const policy::Destination& destination, bool tls) const;
  egress::Upstream& upstream() { return *upstream_; }
  /// Null inside TLS.
  std::unique_ptr<egress::Upstream> release() { return tls_ == nullptr ? std::move(upstream_) : nullptr; }

  // Where either would block, it arranges for `retry` to be called.
  egress::Transfer send(Bytes data, const Callback& retry);
  egress::Transfer receive(MutableBytes into, const Callback& retry);
  /// Why the last of them failed.
  const std::string& error() const { return error_; }

 private:
  egress::Transfer conclude(int result, const Callback& retry);

  std::unique_ptr<egress::Upstream> upstream_;
  policy::Destination destination_;
  ssl_st* tls_ = nullptr;
  std::string error_;
};

}  // namespace pvisor::http
