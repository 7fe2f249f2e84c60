#include "formats.hpp"

namespace pvisor::engine {
namespace {

using control::Provider;

const Json& member(const Json& object, const char* key) {
  static const Json nothing;
  const auto found = object.find(key);
  return found == object.end() ? nothing : *found;
}

/// A first pass over a text. Copying and printing JSON recurse, and a value costs far more memory than its
/// text.
class Bounds final : public Json::json_sax_t {
 public:
  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(number_integer_t /*value*/) override { return count(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return count(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return count(); }
  bool string(string_t& /*value*/) override { return count(); }
  bool binary(binary_t& /*value*/) override { return count(); }
  bool key(string_t& /*name*/) override { return count(); }
  bool start_object(std::size_t /*size*/) override { return ++depth_ <= 128 && count(); }
  bool start_array(std::size_t size) override { return start_object(size); }
  bool end_object() override { return --depth_ >= 0; }
  bool end_array() override { return end_object(); }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  bool count() { return ++values_ <= 250'000; }

  int depth_ = 0;
  int values_ = 0;
};

/// The data of each server-sent event that is JSON.
std::vector<Json> events_of(std::string_view stream) {
  std::vector<Json> events;
  for (const std::string_view line : split(stream, "\r\n")) {
    if (!line.starts_with("data:")) continue;
    if (Json event = parse_bounded(line.substr(5)); event.is_object()) events.push_back(std::move(event));
  }
  return events;
}

/// The element of `list` that `item` says it is part of.
Json& slot_for(Json& list, const Json& item) {
  constexpr std::size_t most = 1024;
  return list[std::min(item.value("index", std::size_t{0}), most)];
}

/// Adds a fragment to what has come so far: text grows, and anything else is replaced.
void extend(Json& whole, const Json& fragment) {
  for (const auto& [key, value] : fragment.items()) {
    if (value.is_null() || key == "index") continue;
    Json& own = whole[key];
    if (key == "tool_calls") {
      for (const Json& call : value) extend(slot_for(own, call), call);
    } else if (value.is_object()) {
      extend(own, value);
    } else if (own.is_string() && value.is_string() && key != "role" && key != "type" && key != "id") {
      own.get_ref<std::string&>() += value.get_ref<const std::string&>();
    } else {
      own = value;
    }
  }
}

void take_all_but(Json& reply, const Json& event, std::string_view skipped) {
  for (const auto& [key, value] : event.items()) {
    if (key != skipped && !value.is_null()) reply[key] = value;
  }
}

void add_openai(Json& reply, const Json& event) {
  if (event.contains("type")) {  // The Responses API, which repeats the whole at the end.
    if (event.contains("response")) reply = event["response"];
    return;
  }
  take_all_but(reply, event, "choices");
  for (const Json& choice : member(event, "choices")) {
    Json& own = slot_for(reply["choices"], choice);
    take_all_but(own, choice, "delta");
    extend(own["message"], member(choice, "delta"));
  }
}

void add_anthropic(Json& reply, const Json& event) {
  const Json& type = member(event, "type");
  if (type == "message_start") reply = member(event, "message");
  if (type == "error") reply["error"] = member(event, "error");
  if (type == "content_block_start") slot_for(reply["content"], event) = member(event, "content_block");
  if (type == "content_block_delta") {
    Json delta = member(event, "delta");
    delta.erase("type");
    extend(slot_for(reply["content"], event), delta);
  }
  if (type == "content_block_stop") {
    Json& block = slot_for(reply["content"], event);
    if (Json input = parse_bounded(block.value("partial_json", "")); !input.is_null())
      block["input"] = std::move(input);
    block.erase("partial_json");
  }
  if (type == "message_delta") {
    take_all_but(reply, member(event, "delta"), "");
    take_all_but(reply["usage"], member(event, "usage"), "");
  }
}

void add_gemini(Json& reply, const Json& event) {
  take_all_but(reply, event, "candidates");
  for (const Json& candidate : member(event, "candidates")) {
    Json& own = slot_for(reply["candidates"], candidate);
    take_all_but(own, candidate, "content");
    take_all_but(own["content"], member(candidate, "content"), "parts");
    Json& parts = own["content"]["parts"];
    for (const Json& part : member(member(candidate, "content"), "parts")) {
      const bool continues = !parts.empty() && parts.back().contains("text") && part.contains("text") &&
                             member(parts.back(), "thought") == member(part, "thought");
      if (continues) {
        extend(parts.back(), part);
      } else {
        parts.push_back(part);
      }
    }
  }
}

/// The sum of those of `keys` that are there.
std::optional<std::uint64_t> total(const Json& usage, std::initializer_list<const char*> keys) {
  std::optional<std::uint64_t> sum;
  for (const char* key : keys) {
    if (const Json& count = member(usage, key); count.is_number_unsigned())
      sum = sum.value_or(0) + count.get<std::uint64_t>();
  }
  return sum;
}

}  // namespace

Json parse_bounded(std::string_view text) {
  Bounds bounds;
  return Json::sax_parse(text, &bounds) ? Json::parse(text) : Json();
}

Json read_reply(Provider provider, std::string_view body) {
  Json whole = parse_bounded(body);
  if (!whole.is_null() && !(whole.is_array() && provider == Provider::gemini)) return whole;
  Json reply;
  for (const Json& event : whole.is_array() ? whole.get<std::vector<Json>>() : events_of(body)) {
    try {
      if (provider == Provider::openai) add_openai(reply, event);
      if (provider == Provider::anthropic) add_anthropic(reply, event);
      if (provider == Provider::gemini) add_gemini(reply, event);
    } catch (const Json::exception&) {
      continue;  // An event of an unforeseen shape costs the record that event only.
    }
  }
  return reply;
}

Usage usage_of(const Json& reply) {
  const Json& usage = member(reply, reply.contains("usageMetadata") ? "usageMetadata" : "usage");
  return {total(usage, {"prompt_tokens", "input_tokens", "cache_creation_input_tokens",
                        "cache_read_input_tokens", "promptTokenCount"}),
          total(usage, {"completion_tokens", "output_tokens", "candidatesTokenCount", "thoughtsTokenCount"})};
}

Json dialogue_of(const Json& message) {
  Json said = Json::object();
  for (const char* key : {"system", "systemInstruction", "instructions", "messages", "input", "prompt",
                          "contents", "choices", "output", "content", "candidates", "error"}) {
    if (const Json& value = member(message, key); !value.is_null()) said[key] = value;
  }
  return said;
}

}  // namespace pvisor::engine
