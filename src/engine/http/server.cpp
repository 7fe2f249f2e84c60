#include "pvisor/engine/http/server.hpp"

#include <fmt/core.h>
#include <openssl/crypto.h>

#include "session.hpp"

namespace pvisor::http {

Reply text_reply(unsigned status, std::string_view message) {
  return {status, fmt::format("pvisor: {}\n", printable(message)), {{"Content-Type", "text/plain"}}};
}

bool is_secret(std::string_view offered, std::string_view secret) {
  return offered.size() == secret.size() && CRYPTO_memcmp(offered.data(), secret.data(), secret.size()) == 0;
}

Server::Server(egress::Egress& egress, Service service, std::string authorities)
    : egress_(egress),
      service_(std::move(service)),
      trust_(std::make_unique<Trust>(std::move(authorities))),
      sessions_(egress.reactor()) {}
Server::~Server() = default;

void Server::serve(Fd client) {
  if (egress_.admits_client(sessions_.size())) sessions_.add(*this, std::move(client));
}

void Server::wind_down() {
  sessions_.for_each([](Session& session) { session.cancel_pending_tunnel(); });
}

}  // namespace pvisor::http
