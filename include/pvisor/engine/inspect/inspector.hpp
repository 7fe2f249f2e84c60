#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "pvisor/base/bytes.hpp"
#include "pvisor/base/limits.hpp"

namespace pvisor::engine {

/// A name that a client told a server.
struct Claim {
  /// As it stood on the wire, without a port or brackets.
  std::string_view host;
  /// Set only where the client asks a proxy for a tunnel to that port.
  std::optional<std::uint16_t> tunnel_port;
  /// Set where the name is in an absolute URL, as a proxy is sent. It is the port that the URL means.
  std::optional<std::uint16_t> url_port;
};

/// Whether the flow may go on.
using ClaimJudge = std::function<bool(const Claim&)>;

class NameReader;

/// Reads the names in one TCP stream: a TLS hello's SNI, and each HTTP/1 or cleartext HTTP/2 request's host.
///
/// It holds nothing back. The caller shows it each piece before forwarding that piece, and stops at the first
/// refusal, so a server never has the whole of a hello or head that was refused.
class Inspector {
 public:
  explicit Inspector(ClaimJudge judge);
  ~Inspector();

  /// False if the flow must end before any of `data` is forwarded.
  bool from_client(Bytes data);
  void from_server(Bytes data);
  /// Memory held for a head that is not yet whole.
  std::size_t buffered() const;
  /// Whether a whole hello or request has named no host.
  bool has_met_nameless() const { return has_met_nameless_; }

 private:
  ClaimJudge judge_;
  bool has_met_nameless_ = false;
  std::unique_ptr<NameReader> name_reader_;  // None once the stream is known to carry no more names.
};

}  // namespace pvisor::engine
