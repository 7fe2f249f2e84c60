#pragma once

#include "pvisor/engine/message/http_reader.hpp"

/// How a message is written out again. We always frame it ourselves, so no two parsers can disagree about it.
namespace pvisor::engine {

/// Removes the fields that concern one connection only, those named in Connection among them, and writes the
/// framing and connection fields that `head` calls for.
void renew_hop_fields(HttpHead& head);

void append_body(ByteQueue& to, std::string_view piece, bool chunked);
void append_end(ByteQueue& to, bool chunked);

}  // namespace pvisor::engine
