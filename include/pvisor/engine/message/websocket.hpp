#pragma once

#include <functional>
#include <string>

#include "pvisor/base/bytes.hpp"

namespace pvisor::engine {

/// Reads one direction of a WebSocket that has no extensions, in pieces of any size.
class WebSocketReader {
 public:
  struct Piece {
    unsigned opcode;  ///< Of its message, or of a control frame, which comes whole.
    bool is_first;
    bool is_last;
    std::string payload;  ///< Unmasked.

    bool is_control() const { return opcode >= 8; }
    /// As a frame from a server.
    std::string to_frame() const;
  };

  /// False once the stream is malformed.
  bool feed(Bytes data, const std::function<void(Piece)>& on_piece);

 private:
  bool start_frame();

  std::string header_;
  bool in_payload_ = false;
  bool is_broken_ = false;
  std::uint64_t left_ = 0;
  std::size_t taken_ = 0;
  unsigned message_opcode_ = 0;  // 0 between messages.
  bool is_first_ = false;
  std::string control_;
};

}  // namespace pvisor::engine
