#pragma once

#include "pvisor/engine/http/handler.hpp"
#include "pvisor/engine/message/http_writer.hpp"

/// Our own replies, and the fields that have a say in whether a request is refused.
namespace pvisor::engine {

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
