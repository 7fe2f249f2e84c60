#include "pvisor/engine/gateway/formats.hpp"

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
class Bounds : public Json::json_sax_t {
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

 protected:
  virtual bool count() { return ++values_ <= 250'000; }
  int depth() const { return depth_; }

 private:
  int depth_ = 0;
  int values_ = 0;
};

/// Finds the outermost object's "model", and keeps nothing else.
class ModelFinder final : public Bounds {
 public:
  bool key(string_t& name) override {
    is_next_ = depth() == 1 && name == "model";
    return true;
  }
  bool string(string_t& value) override {
    if (is_next_) model = value;
    return count();
  }

  std::string model;

 private:
  bool count() override {
    is_next_ = false;
    return true;
  }

  bool is_next_ = false;
};

/// With the data of each server-sent event that is JSON.
template <typename Visit>
void for_each_event(std::string_view stream, Visit visit) {
  for (const std::string_view line : split(stream, "\r\n")) {
    if (!line.starts_with("data:")) continue;
    if (const Json event = parse_bounded(line.substr(5)); event.is_object()) visit(event);
  }
}

/// The element of `list` that `item` says it is part of. Each item adds one at most, whatever it says.
Json& slot_for(Json& list, const Json& item, const char* key = "index") {
  return list[std::min(item.value(key, std::size_t{0}), list.size())];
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

/// The Responses API repeats the whole at the end, but a stream may be cut short before that.
void add_response_event(Json& reply, const Json& event) {
  const std::string type = event.value("type", "");
  if (type == "error") reply["error"] = event;
  if (event.contains("response")) {
    Json so_far = reply.is_object() ? std::move(reply["output"]) : Json();
    reply = event["response"];
    if (member(reply, "output").empty() && !so_far.empty()) reply["output"] = std::move(so_far);
  }
  if (!event.contains("output_index")) return;
  Json& item = slot_for(reply["output"], event, "output_index");
  if (event.contains("item")) item = event["item"];
  Json* part = &item;
  if (event.contains("content_index")) part = &slot_for(item["content"], event, "content_index");
  if (event.contains("summary_index")) part = &slot_for(item["summary"], event, "summary_index");
  if (event.contains("part")) *part = event["part"];
  for (const char* key : {"text", "refusal", "arguments", "input"}) {
    if (type.ends_with(fmt::format("{}.delta", key))) extend(*part, {{key, member(event, "delta")}});
  }
}

void add_openai(Json& reply, const Json& event) {
  if (event.contains("type")) return add_response_event(reply, event);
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
    Json& block = slot_for(reply["content"], event);
    if (delta.contains("citation")) return block["citations"].push_back(delta["citation"]);
    delta.erase("type");
    extend(block, delta);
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

/// The Interactions API. Its parts are called steps, and in its first version outputs.
void add_interaction_event(Json& reply, const Json& event) {
  const std::string type = event.value("event_type", "");
  take_all_but(reply, member(event, "interaction"), "");
  if (type == "error") reply["error"] = member(event, "error");
  if (!event.contains("index")) return;
  const bool is_step = type.starts_with("step.");
  Json& part = slot_for(reply[is_step ? "steps" : "outputs"], event);
  if (type.ends_with(".start")) part = member(event, is_step ? "step" : "content");
  if (!type.ends_with(".delta")) return;
  Json delta = member(event, "delta");
  if (!is_step || member(delta, "type") != "text") {
    if (is_step) delta.erase("type");
    return extend(part, delta);
  }
  Json& content = part["content"];
  extend(content[content.size() - (!content.empty() && member(content.back(), "type") == "text" ? 1 : 0)],
         delta);
}

void add_gemini(Json& reply, const Json& event) {
  if (event.contains("event_type")) return add_interaction_event(reply, event);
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

/// Adds those of `keys` that are there.
void add_counts(std::optional<std::uint64_t>& sum, const Json& usage,
                std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (const Json& count = member(usage, key); count.is_number_unsigned())
      sum = sum.value_or(0) + count.get<std::uint64_t>();
  }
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
  const auto add = [&](const Json& event) {
    try {
      if (provider == Provider::openai) add_openai(reply, event);
      if (provider == Provider::anthropic) add_anthropic(reply, event);
      if (provider == Provider::gemini) add_gemini(reply, event);
    } catch (const Json::exception&) {
      return;  // An event of an unforeseen shape costs the record that event only.
    }
  };
  if (whole.is_array()) std::for_each(whole.begin(), whole.end(), add);
  if (!whole.is_array()) for_each_event(body, add);
  return reply;
}

std::string model_of(Provider provider, std::string_view target, std::string_view body) {
  for (const std::string_view mark : {"/models/", "?model=", "&model="}) {
    const std::size_t at =
        provider == Provider::gemini || body.empty() ? target.find(mark) : std::string_view::npos;
    if (at != std::string_view::npos)
      return std::string(
          target.substr(at + mark.size(), target.find_first_of(":/?&", at + mark.size()) - at - mark.size()));
  }
  if (!body.starts_with("--")) {
    ModelFinder finder;
    Json::sax_parse(body, &finder);
    return finder.model;
  }
  const std::string boundary =
      "\r\n" + std::string(body.substr(0, std::min<std::size_t>(body.find("\r\n"), 80)));
  for (std::size_t at = 0; at < body.size();) {
    const std::string_view part = body.substr(at, body.find(boundary, at + 1) - at);
    const std::size_t content = part.find("\r\n\r\n");
    if (content != std::string_view::npos &&
        part.substr(0, content).find(" name=\"model\"") != std::string_view::npos)
      return std::string(part.substr(content + 4, 1024));
    at += part.size();
  }
  return {};
}

Usage usage_of(const Json& reply) {
  const Json& usage = member(reply, reply.contains("usageMetadata") ? "usageMetadata" : "usage");
  Usage sum;
  const auto add = [&](const Json& counts) {
    add_counts(sum.input_tokens, counts,
               {"prompt_tokens", "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens",
                "promptTokenCount", "total_input_tokens"});
    add_counts(sum.output_tokens, counts,
               {"completion_tokens", "output_tokens", "candidatesTokenCount", "thoughtsTokenCount",
                "total_output_tokens", "total_thought_tokens"});
  };
  add(usage);
  // Anthropic's own totals leave out what was spent on compacting the context.
  for (const Json& iteration : member(usage, "iterations")) {
    if (member(iteration, "type") == "compaction") add(iteration);
  }
  return sum;
}

Json dialogue_of(const Json& message) {
  Json said = Json::object();
  for (const char* key :
       {"system", "systemInstruction", "instructions", "messages", "input", "prompt", "contents", "choices",
        "output", "content", "candidates", "system_instruction", "steps", "outputs", "error"}) {
    if (const Json& value = member(message, key); !value.is_null()) said[key] = value;
  }
  return said;
}

}  // namespace pvisor::engine
