#include "pvisor/engine/message/graphql.hpp"

#include <set>

#include "pvisor/base/json.hpp"

namespace pvisor::engine {
namespace {

constexpr auto npos = std::string_view::npos;

/// Just past the string that starts at `at`, or npos if servers could disagree on where that is.
std::size_t end_of_graphql_string(std::string_view text, std::size_t at) {
  if (text.substr(at, 3) == R"(""")") {
    const std::size_t end = text.find(R"(""")", at + 3);
    return end == npos || text[end - 1] == '\\' || text.substr(end + 3, 1) == "\"" ? npos : end + 3;
  }
  for (++at; at < text.size() && text[at] != '\n' && text[at] != '\r'; at += text[at] == '\\' ? 2 : 1) {
    if (text[at] == '"') return at + 1;
  }
  return npos;
}

/// An operation's type is a word outside all brackets, so no such word may be one that writes.
bool defines_only_queries(std::string_view text) {
  const auto is_in_name = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; };
  std::string open;
  for (std::size_t at = 0; at < text.size();) {
    const char c = text[at];
    if (c == '"') {
      at = end_of_graphql_string(text, at);
      if (at == npos) return false;
    } else if (c == '#') {
      // Servers differ in what ends a comment.
      const std::string_view comment = text.substr(at, text.find_first_of("\r\n", at) - at);
      at += comment.size();
      if (text.substr(at, 1) == "\r" && text.substr(at, 2) != "\r\n") return false;
      if (comment.find("\xe2\x80\xa8") != npos || comment.find("\xe2\x80\xa9") != npos) return false;
    } else if (is_in_name(c)) {
      const std::size_t start = at;
      while (at < text.size() && is_in_name(text[at])) ++at;
      if (open.empty() &&
          contains(spellings("mutation", "subscription"), lowercase(text.substr(start, at - start))))
        return false;
    } else {
      ++at;
      if (const std::size_t kind = std::string_view("{([").find(c); kind != npos) open += "})]"[kind];
      if (!contains(std::string_view("})]"), c)) continue;
      if (!open.ends_with(c)) return false;
      open.pop_back();
    }
  }
  return open.empty();
}

bool is_query_request(const Json& request) {
  // Other members, such as `extensions`, can name a stored operation in place of this one.
  return request.is_object() && request.contains("query") && request["query"].is_string() &&
         std::ranges::all_of(request.get_ref<const Json::object_t&>(),
                             [](const auto& member) {
                               return contains(spellings("query", "variables", "operationName"),
                                               member.first);
                             }) &&
         defines_only_queries(request["query"].get_ref<const std::string&>());
}

}  // namespace

bool has_only_graphql_queries(std::string_view body) {
  std::size_t query_keys = 0;
  const int request_depth = trim(body).starts_with('[') ? 2 : 1;
  const Json json = Json::parse(
      body,
      [&](int depth, Json::parse_event_t event, const Json& value) {
        query_keys += depth == request_depth && event == Json::parse_event_t::key && value == "query" ? 1 : 0;
        return depth <= request_depth;  // What the variables hold is not kept.
      },
      false);
  // Of two members of one name, a server might take either.
  if (contains(body, '\0') || query_keys != (json.is_array() ? json.size() : 1)) return false;
  return json.is_array() ? !json.empty() && std::all_of(json.begin(), json.end(), is_query_request)
                         : is_query_request(json);
}

}  // namespace pvisor::engine
