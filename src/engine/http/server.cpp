#include "pvisor/engine/http/server.hpp"

#include <fmt/core.h>
#include <openssl/crypto.h>

#include "connection.hpp"

namespace pvisor::engine {

HttpReply text_reply(unsigned status, std::string_view message) {
  return {status, fmt::format("pvisor: {}\n", printable(message)), {{"Content-Type", "text/plain"}}};
}

bool is_secret(std::string_view offered, std::string_view secret) {
  return offered.size() == secret.size() && CRYPTO_memcmp(offered.data(), secret.data(), secret.size()) == 0;
}

HttpServer::HttpServer(Egress& egress, HttpService service, std::string authorities)
    : egress_(egress),
      service_(std::move(service)),
      trust_(std::make_unique<TrustStore>(std::move(authorities))),
      sessions_(egress.reactor()) {}
HttpServer::~HttpServer() = default;

void HttpServer::serve(Fd client) {
  if (egress_.admits_client(sessions_.size())) sessions_.add(*this, std::move(client));
}

void HttpServer::wind_down() {
  sessions_.for_each([](HttpConnection& session) { session.cancel_pending_tunnel(); });
}

}  // namespace pvisor::engine
