#include "pvisor/url/url.hpp"

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/binary_from_base64.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <boost/url/encode.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

namespace pvisor {

namespace urls = boost::urls;

std::optional<Url> Url::parse(std::string_view text) {
  // Clients leave characters such as "[" and "|" unescaped in a path. That is the origin's business.
  const std::size_t scheme_end = text.find("://");
  const std::size_t path_start =
      scheme_end == std::string_view::npos ? 0 : text.find_first_of("/?#", scheme_end + 3);
  const auto parsed = urls::parse_absolute_uri(text.substr(0, path_start));
  if (!parsed || !parsed->has_authority()) return std::nullopt;
  const bool tls = parsed->scheme_id() == urls::scheme::https;
  if (!tls && parsed->scheme_id() != urls::scheme::http) return std::nullopt;
  if (!parsed->port().empty() && parsed->port_number() == 0) return std::nullopt;

  Url url{.tls = tls,
          .host = policy::Host::parse(std::string(parsed->encoded_host_address())),
          .port = parsed->port().empty() ? static_cast<std::uint16_t>(tls ? 443 : 80) : parsed->port_number(),
          .authority = std::string(parsed->encoded_host_and_port())};
  if (path_start != std::string_view::npos) url.path = text.substr(path_start, text.find('#') - path_start);
  if (!url.path.starts_with('/')) url.path.insert(0, "/");
  if (parsed->has_userinfo()) url.credentials = parsed->user() + ":" + parsed->password();
  return url;
}

std::optional<Url> Url::parse_authority(std::string_view text) {
  const auto authority = urls::parse_authority(text);
  if (!authority || authority->has_userinfo() || authority->port().empty()) return std::nullopt;
  return parse("http://" + std::string(text));
}

std::string percent_encode(std::string_view text) { return urls::encode(text, urls::unreserved_chars); }

std::string base64_encode(std::string_view bytes) {
  namespace iterators = boost::archive::iterators;
  using Encoder = iterators::base64_from_binary<iterators::transform_width<const char*, 6, 8>>;
  const std::string encoded{Encoder(bytes.begin()), Encoder(bytes.end())};
  return encoded + std::string((4 - encoded.size() % 4) % 4, '=');
}

std::optional<std::string> base64_decode(std::string_view text) try {
  namespace iterators = boost::archive::iterators;
  using Decoder = iterators::transform_width<iterators::binary_from_base64<const char*>, 8, 6>;
  text = text.substr(0, text.find_last_not_of('=') + 1);
  const std::string padded = std::string(text).append((4 - text.size() % 4) % 4, 'A');
  return std::string(Decoder(padded.data()), Decoder(padded.data() + padded.size()))
      .substr(0, text.size() * 3 / 4);
} catch (const boost::archive::iterators::dataflow_exception&) {
  return std::nullopt;
}

std::string basic_authorization(std::string_view credentials) {
  return "Basic " + base64_encode(credentials);
}

}  // namespace pvisor
