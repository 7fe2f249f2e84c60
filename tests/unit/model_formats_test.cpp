#include <gtest/gtest.h>

#include "pvisor/engine/gateway/formats.hpp"

namespace pvisor {
namespace {

Json reply_of(control::Provider provider, const Strings& events) {
  return engine::read_reply(provider, "data: " + join(events, "\n\ndata: ") + "\n\n");
}

}  // namespace

TEST(ModelFormats, AReplyGrowsNoFasterThanItsStream) {
  const std::string event = R"({"choices":[{"index":1024,"delta":{"tool_calls":[{"index":1024}]}}]})";
  const Json reply = reply_of(control::Provider::openai, Strings(1000, event));
  EXPECT_FALSE(reply["choices"].empty());
  EXPECT_LT(reply.dump().size(), 2000 * event.size());
}

TEST(ModelFormats, AResponseThatWasCutShortKeepsItsText) {
  const Json reply = reply_of(
      control::Provider::openai,
      {R"({"type": "response.created", "response": {"status": "in_progress", "output": []}})",
       R"({"type": "response.output_item.added", "output_index": 0, "item": {"type": "message", "content": []}})",
       R"({"type": "response.output_text.delta", "output_index": 0, "content_index": 0, "delta": "Hel"})",
       R"({"type": "response.output_text.delta", "output_index": 0, "content_index": 0, "delta": "lo"})"});
  EXPECT_EQ(reply["output"][0]["content"][0]["text"], "Hello");
}

TEST(ModelFormats, AnthropicsCitationsAreKept) {
  const std::string cites =
      R"({"type": "content_block_delta", "index": 0, "delta": {"type": "citations_delta", "citation": {"cited_text": "a"}}})";
  const Json reply = reply_of(
      control::Provider::anthropic,
      {R"({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}})", cites,
       cites});
  EXPECT_EQ(reply["content"][0]["citations"], Json::parse(R"([{"cited_text": "a"}, {"cited_text": "a"}])"));
}

TEST(ModelFormats, CompactionCountsInTheUsage) {
  const engine::Usage usage =
      engine::usage_of(Json::parse(R"({"usage": {"input_tokens": 1, "output_tokens": 2, "iterations": [
    {"type": "compaction", "input_tokens": 10, "output_tokens": 20}, {"type": "message", "input_tokens": 1, "output_tokens": 2}]}})"));
  EXPECT_EQ(usage.input_tokens, 11U);
  EXPECT_EQ(usage.output_tokens, 22U);
}

TEST(ModelFormats, AStreamedInteractionIsPutTogether) {
  const Json reply = reply_of(
      control::Provider::gemini,
      {R"({"event_type": "step.start", "index": 0, "step": {"type": "model_output"}})",
       R"({"event_type": "step.delta", "index": 0, "delta": {"type": "text", "text": "Hel"}})",
       R"({"event_type": "step.delta", "index": 0, "delta": {"type": "text", "text": "lo"}})",
       R"({"event_type": "interaction.completed", "interaction": {"usage": {"total_input_tokens": 3}}})"});
  EXPECT_EQ(reply["steps"][0]["content"], Json::parse(R"([{"type": "text", "text": "Hello"}])"));
  EXPECT_EQ(engine::usage_of(reply).input_tokens, 3U);
}

}  // namespace pvisor
