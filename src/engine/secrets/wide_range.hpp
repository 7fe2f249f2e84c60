#pragma once

#include "pvisor/engine/http/body_piece.hpp"
#include "pvisor/engine/message/http_reader.hpp"

namespace pvisor::engine {

/// A secret could be fetched unseen in parts that are each too short to recognise. So a range is asked for
/// with a margin on each side, which is cut off again after scrubbing.
class WideRange {
 public:
  /// Nothing, with the field removed so that the whole is sent, unless it asks for one plain range.
  static std::optional<WideRange> widen(HttpHead& request, std::uint64_t margin);

  /// Makes a 206 say what the client asked for. False if it does not have both margins.
  bool narrow(HttpHead& response);
  void trim(BodyPiece& piece);

 private:
  std::uint64_t margin_ = 0;
  std::optional<std::uint64_t> first_;  // Without it, `last_` counts from the end.
  std::optional<std::uint64_t> last_;
  std::uint64_t to_skip_ = 0;
  std::uint64_t to_pass_ = UINT64_MAX;
};

}  // namespace pvisor::engine
