#include "pvisor/engine/http/handler.hpp"

#include <openssl/crypto.h>

#include "pvisor/base/error.hpp"

namespace pvisor::engine {

HttpReply text_reply(unsigned status, std::string_view message) {
  return {status, fmt::format("pvisor: {}\n", printable(message)), {{"Content-Type", "text/plain"}}};
}

bool is_secret(std::string_view offered, std::string_view secret) {
  return offered.size() == secret.size() && CRYPTO_memcmp(offered.data(), secret.data(), secret.size()) == 0;
}

}  // namespace pvisor::engine
