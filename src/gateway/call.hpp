#pragma once

#include "formats.hpp"
#include "pvisor/gateway/gateway.hpp"
#include "redactor.hpp"

namespace pvisor::gateway {

/// One model call: keeps the key out of its reply, and records it when it ends, however it ends.
class Call final : public http::Tap {
 public:
  Call(record::Ledger& ledger, const Setup& setup, const policy::ModelRoute& route,
       const wire::HttpHead& head, const std::string& model, const Json& request);
  ~Call() override;

  bool on_head(wire::HttpHead& head) override;
  std::string on_body(std::string_view piece) override { return keep(redactor_.pass(piece)); }
  std::string on_end() override;
  void on_failure(const http::Reply& reply) override;

 private:
  static constexpr std::size_t largest_kept_reply = std::size_t{16} << 20;

  std::string keep(std::string piece);
  void record();

  record::Ledger& ledger_;
  const Setup& setup_;
  policy::Provider provider_;
  Redactor redactor_;
  Json line_;
  std::string reply_;
  Instant start_ = Clock::now();
};

}  // namespace pvisor::gateway
