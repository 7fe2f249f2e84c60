#pragma once

#include <memory>

#include "pvisor/engine/inspect/inspector.hpp"

namespace pvisor::engine {

/// How to find names in one protocol.
class NameReader {
 public:
  /// What a piece of the stream led to.
  struct Step {
    enum Kind { proceed, refuse, hand_over };
    Kind kind = proceed;
    /// Who reads on after a hand-over, starting with `replay`. Nobody, if the rest is opaque.
    std::unique_ptr<NameReader> next;
    ByteString replay;
  };

  virtual ~NameReader() = default;
  virtual Step from_client(Bytes data, const ClaimJudge& judge) = 0;
  virtual Step from_server(Bytes /*data*/) { return {}; }
  /// Whether a whole hello or request has named no host.
  virtual bool has_met_nameless() const { return false; }
  virtual std::size_t buffered() const = 0;
};

/// Looks at how a stream begins, and hands over to one of the others.
std::unique_ptr<NameReader> make_sniffer();
std::unique_ptr<NameReader> make_tls_name_reader();
std::unique_ptr<NameReader> make_http1_name_reader();
/// Starts after the first line of the preface.
std::unique_ptr<NameReader> make_http2_name_reader();

/// Judges "host" or "host:port". What is neither is refused.
bool judge_authority(std::string_view authority, bool tunnel, const ClaimJudge& judge);
/// Judges a request target, if it names a host.
bool judge_target(std::string_view target, const ClaimJudge& judge);

}  // namespace pvisor::engine
