#pragma once

#include <optional>
#include <string>

#include "pvisor/policy/host.hpp"

namespace pvisor {

/// An absolute http or https URL.
struct Url {
  bool tls = false;
  std::optional<policy::Host> host;  ///< Nothing if the URL's host is no valid name or address.
  std::uint16_t port = 0;
  std::string authority;                   ///< As written, for the Host field.
  std::string path;                        ///< With the query, still encoded.
  std::optional<std::string> credentials;  ///< "user:password", decoded.

  static std::optional<Url> parse(std::string_view text);
  /// HOST:PORT and nothing else, as in a CONNECT.
  static std::optional<Url> parse_authority(std::string_view text);
};

/// As a value in a query.
std::string percent_encode(std::string_view text);
std::string base64_encode(std::string_view bytes);
/// Nothing if it is not Base64.
std::optional<std::string> base64_decode(std::string_view text);
/// The value of an Authorization field.
std::string basic_authorization(std::string_view credentials);

}  // namespace pvisor
