#pragma once

#include "formats.hpp"
#include "pvisor/engine/gateway/gateway.hpp"
#include "pvisor/stream/budget.hpp"
#include "redactor.hpp"

namespace pvisor::engine {

/// One model call: keeps the key out of its reply, and records it when it ends, however it ends.
class ModelCall final : public ResponseFilter {
 public:
  /// What is kept for the record until the call ends counts against `budget`.
  ModelCall(record::Ledger& ledger, const GatewayConfig& setup, Budget& budget,
            const control::ModelRoute& route, const HttpHead& head, const std::string& model,
            std::string_view request);
  ~ModelCall() override;

  bool on_head(HttpHead& head) override;
  std::string on_body(std::string_view piece) override { return keep_reply(redactor_.pass(piece)); }
  std::string on_end() override;
  void on_failure(const HttpReply& reply) override;

 private:
  static constexpr std::size_t largest_kept_reply = std::size_t{16} << 20;

  void keep(std::string& kept, std::string_view more);
  std::string keep_reply(std::string piece);
  void record();

  record::Ledger& ledger_;
  const GatewayConfig& setup_;
  const Budget& budget_;
  control::Provider provider_;
  Redactor redactor_;
  Json line_;
  Budget::Charge charge_;
  std::string request_;
  std::string reply_;
  Instant start_ = Clock::now();
};

}  // namespace pvisor::engine
