#pragma once

#include "pvisor/base/json.hpp"
#include "pvisor/engine/gateway/gateway.hpp"

namespace pvisor::engine {

/// Records one model call when it ends, however it ends. On a WebSocket, each request for a response is one.
class ModelCall final : public HttpFilter {
 public:
  struct Subject {
    control::Provider provider;
    std::optional<std::string> route;
    std::string model;  ///< If it is empty, it is looked for in the request.
    std::string method;
    std::string target;
  };

  /// What is kept for the record until the call ends counts against `budget`.
  ModelCall(record::Ledger& ledger, const GatewayConfig& config, Budget& budget, Subject subject,
            std::shared_ptr<const Replacements> secrets);
  ~ModelCall() override;

  void on_request_body(std::string_view piece) override;
  bool on_response_head(HttpHead& head) override;
  void on_response_body(BodyPiece& piece) override;
  std::string on_response_end() override;
  void on_client_message(std::string_view piece, bool is_last) override;
  void on_server_message(BodyPiece& piece, bool is_last) override;
  void on_failure(const HttpReply& reply) override;

 private:
  static constexpr std::size_t largest_kept_request = std::size_t{32} << 20;
  static constexpr std::size_t largest_kept_reply = std::size_t{16} << 20;

  void keep(std::string& kept, std::string_view more, std::size_t most);
  void record();

  record::Ledger& ledger_;
  const GatewayConfig& config_;
  const Budget& budget_;
  Subject subject_;
  std::shared_ptr<const Replacements> secrets_;
  Json line_;
  Budget::Charge charge_;
  std::string request_;
  std::string reply_;
  bool is_websocket_ = false;
  bool in_client_message_ = false;
  bool in_server_message_ = false;
  Instant start_ = Clock::now();
};

}  // namespace pvisor::engine
