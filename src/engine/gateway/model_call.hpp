#pragma once

#include "formats.hpp"
#include "pvisor/engine/gateway/gateway.hpp"
#include "pvisor/stream/budget.hpp"
#include "redactor.hpp"

namespace pvisor::engine {

/// Records one model call when it ends, however it ends.
class ModelCall final : public HttpFilter {
 public:
  /// What is kept for the record until the call ends counts against `budget`.
  ModelCall(record::Ledger& ledger, const GatewayConfig& config, Budget& budget,
            const control::ModelRoute& route, const HttpHead& head, const std::string& model,
            std::string_view request);
  ~ModelCall() override;

  bool on_response_head(HttpHead& head) override;
  std::string on_response_body(std::string piece) override;
  std::string on_response_end() override;
  void on_failure(const HttpReply& reply) override;

 private:
  static constexpr std::size_t largest_kept_reply = std::size_t{16} << 20;

  void keep(std::string& kept, std::string_view more);

  void record();

  record::Ledger& ledger_;
  const GatewayConfig& config_;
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
