#pragma once

#include "pvisor/engine/http/handler.hpp"

/// How a message is written out again. We always frame it ourselves, so no two parsers can disagree about it.
namespace pvisor::engine {

/// Removes the fields that concern one connection only, those named in Connection among them, and writes the
/// framing and connection fields that `head` calls for.
void renew_hop_fields(HttpHead& head);

void append_body(ByteQueue& to, std::string_view piece, bool chunked);
void append_end(ByteQueue& to, bool chunked);

std::string serialize(const HttpReply& reply);
/// In lower case, and with hyphens for the underscores and dots that some servers take for them.
std::string plain_name(const HttpField& field);
/// `name` is a plain name.
bool is_credential_field(const std::string& name);
/// What would have a server take it for another request than the one that was judged.
std::optional<std::string> find_override(const HttpHead& head);

HttpReply denial_reply(std::string_view target, Reason reason, std::string_view advice = {});
/// 403 for a denial, and 502 for a failure.
HttpReply reply_for(const Refusal& refusal, const policy::Destination& destination);

}  // namespace pvisor::engine
