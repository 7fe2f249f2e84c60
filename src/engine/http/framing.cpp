#include "pvisor/engine/http/framing.hpp"

#include <boost/beast/http/status.hpp>
#include <fmt/format.h>

#include "pvisor/url_path/query.hpp"

namespace pvisor::engine {

namespace beast = boost::beast;

std::string serialize(const HttpReply& reply) {
  HttpHead head{.status = reply.status,
                .reason = beast::http::obsolete_reason(beast::http::int_to_status(reply.status)),
                .fields = reply.fields};
  head.set("Content-Length", std::to_string(reply.body.size()));
  head.set("Connection", "close");
  return head.serialize() + reply.body;
}

HttpReply reply_for(const Refusal& refusal, const policy::Destination& destination) {
  if (refusal.verdict.allowed())
    return text_reply(502, fmt::format("{} failed: {}", destination.to_string(), refusal.error));
  return denial_reply(destination.to_string(), *refusal.verdict.denial);
}

std::string plain_name(const HttpField& field) {
  std::string name = lowercase(field.name);
  std::ranges::replace_if(
      name, [](char c) { return c == '_' || c == '.'; }, '-');
  return name;
}

bool is_credential_field(const std::string& name) {
  return contains(spellings("authorization", "x-api-key", "api-key", "apikey", "x-goog-api-key",
                            "private-token", "job-token", "x-auth-token", "x-auth-key", "x-access-token",
                            "x-vault-token", "x-jfrog-art-api"),
                  name);
}

std::optional<std::string> find_override(const HttpHead& head) {
  for (const HttpField& field : head.fields) {
    if (field.name.size() < 13 || (field.name[0] != 'x' && field.name[0] != 'X')) continue;
    if (contains(spellings("x-http-method-override", "x-http-method", "x-method-override", "x-original-url",
                           "x-rewrite-url"),
                 plain_name(field)))
      return field.name;
  }
  for (const QueryParameter& parameter : parameters_of(head.target)) {
    // PHP drops a name's leading spaces, and takes a dot for an underscore.
    const std::string key = lowercase(parameter.key);
    const auto words = split(key, "+ ");
    if (!words.empty() && contains(spellings("_method", ".method"), words.back())) return "_method";
  }
  return std::nullopt;
}

HttpReply denial_reply(std::string_view target, Reason reason, std::string_view advice) {
  HttpReply reply = text_reply(
      403, fmt::format("{} is denied: {}{}{}", target, name_of(reason), advice.empty() ? "" : "; ", advice));
  reply.fields.push_back(
      {"Proxy-Status", fmt::format("pvisor; error=http_request_denied; details=\"{}\"", name_of(reason))});
  return reply;
}

}  // namespace pvisor::engine
