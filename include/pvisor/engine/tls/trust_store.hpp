#pragma once

#include <map>
#include <memory>
#include <string>

#include "pvisor/policy/host.hpp"

struct ssl_ctx_st;
struct ssl_session_st;
struct ssl_st;

namespace pvisor::engine {

/// The certificate authorities that the run's caller trusts. They are parsed when first needed.
class TrustStore {
 public:
  explicit TrustStore(std::string pem) : pem_(std::move(pem)) {}
  TrustStore(const TrustStore&) = delete;
  ~TrustStore();

  /// For a client that verifies its server by them.
  ssl_ctx_st* client_context();
  /// Has `client` verify that it reaches `server`, or resume a session in which it was verified.
  void expect_server(ssl_st* client, const policy::Host& server);

 private:
  using Session = std::unique_ptr<ssl_session_st, void (*)(ssl_session_st*)>;

  std::string pem_;
  ssl_ctx_st* context_ = nullptr;
  std::map<std::string, Session, std::less<>> sessions_;  // The latest, by server name.
};

}  // namespace pvisor::engine
