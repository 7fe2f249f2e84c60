// What the model APIs answer: each reply whole, and as a stream. The compiler checks both against its SDK's own types.
import type Anthropic from "@anthropic-ai/sdk";
import { FinishReason, type GenerateContentResponse, type Interactions, type Part } from "@google/genai";
import type OpenAI from "openai";

export function openai(): [OpenAI.ChatCompletion, OpenAI.ChatCompletionChunk[]] {
  const shared = { id: "c1", created: 1, model: "gpt-test" };
  const usage = { prompt_tokens: 11, completion_tokens: 7, total_tokens: 18 };
  const call = { id: "t1", type: "function" as const, function: { name: "get_time", arguments: '{"zone":"UTC"}' } };
  const chunk = (delta: OpenAI.ChatCompletionChunk.Choice.Delta, finish_reason: "tool_calls" | null = null): OpenAI.ChatCompletionChunk => (
    { ...shared, object: "chat.completion.chunk", choices: [{ index: 0, delta, finish_reason }] });
  const message = { role: "assistant" as const, content: "Hello", refusal: null, tool_calls: [call] };
  return [
    { ...shared, object: "chat.completion", usage, choices: [{ index: 0, finish_reason: "tool_calls", logprobs: null, message }] },
    [
      chunk({ role: "assistant", content: "Hel" }),
      chunk({ content: "lo" }),
      chunk({ tool_calls: [{ ...call, index: 0, function: { name: "get_time", arguments: '{"zone":' } }] }),
      chunk({ tool_calls: [{ index: 0, function: { arguments: '"UTC"}' } }] }),
      { ...chunk({}, "tool_calls"), usage },
    ],
  ];
}

/** `known`, with null for each of the type's other members that may be null. They come and go with releases. */
type Nullable<T> = { [K in keyof T]-?: null extends T[K] ? K : never }[keyof T];
const withNulls = <T>(known: Omit<T, Nullable<T>> & Partial<T>) => known as T;

export function anthropic(callsTool: boolean, name = "get_time", input: object = { zone: "UTC" }): [Anthropic.Message, Anthropic.RawMessageStreamEvent[]] {
  const words = withNulls<Anthropic.TextBlock>({ type: "text", text: "Hello" });
  const call = withNulls<Anthropic.ToolUseBlock>({ type: "tool_use", id: "t1", name, input, caller: { type: "direct" } });
  const stop_reason = callsTool ? "tool_use" : "end_turn";
  const usage = (output_tokens: number) => withNulls<Anthropic.Usage>({ input_tokens: 11, output_tokens });
  const message = withNulls<Anthropic.Message>({ id: "m1", type: "message", role: "assistant", model: "claude-test", content: callsTool ? [words, call] : [words], stop_reason, usage: usage(7) });
  const calling: Anthropic.RawMessageStreamEvent[] = [
    { type: "content_block_start", index: 1, content_block: { ...call, input: {} } },
    { type: "content_block_delta", index: 1, delta: { type: "input_json_delta", partial_json: JSON.stringify(input).slice(0, 8) } },
    { type: "content_block_delta", index: 1, delta: { type: "input_json_delta", partial_json: JSON.stringify(input).slice(8) } },
    { type: "content_block_stop", index: 1 },
  ];
  return [
    message,
    [
      { type: "message_start", message: { ...message, content: [], stop_reason: null, usage: usage(1) } },
      { type: "content_block_start", index: 0, content_block: { ...words, text: "" } },
      { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: "Hel" } },
      { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: "lo" } },
      { type: "content_block_stop", index: 0 },
      ...(callsTool ? calling : []),
      { type: "message_delta", delta: withNulls<Anthropic.RawMessageDeltaEvent.Delta>({ stop_reason }), usage: withNulls<Anthropic.MessageDeltaUsage>({ output_tokens: 7 }) },
      { type: "message_stop" },
    ],
  ];
}

type GeminiReply = Pick<GenerateContentResponse, "candidates" | "usageMetadata">;

export function gemini(callsTool: boolean): [GeminiReply, GeminiReply[]] {
  const calls = callsTool ? [{ functionCall: { name: "get_time", args: { zone: "UTC" } } }] : [];
  const reply = (parts: Part[], finishReason?: FinishReason): GeminiReply => (
    { candidates: [{ index: 0, content: { role: "model", parts }, finishReason }], usageMetadata: { promptTokenCount: 11, candidatesTokenCount: 7 } });
  return [reply([{ text: "Hello" }, ...calls], FinishReason.STOP), [reply([{ text: "Hel" }]), reply([{ text: "lo" }]), reply(calls, FinishReason.STOP)]];
}

export function responses(): [OpenAI.Responses.Response, OpenAI.Responses.ResponseStreamEvent[]] {
  const part: OpenAI.Responses.ResponseOutputText = { type: "output_text", text: "Hello", annotations: [] };
  const item: OpenAI.Responses.ResponseOutputMessage = { id: "m1", type: "message", role: "assistant", status: "completed", content: [part] };
  const usage = { input_tokens: 11, output_tokens: 7, total_tokens: 18, input_tokens_details: { cached_tokens: 0, cache_write_tokens: 0 }, output_tokens_details: { reasoning_tokens: 0 } };
  const response = withNulls<OpenAI.Responses.Response>({ id: "r1", object: "response", created_at: 1, model: "gpt-test", status: "completed", output: [item], output_text: "Hello", parallel_tool_calls: false, tool_choice: "auto", tools: [], usage });
  const at = { item_id: item.id, output_index: 0, content_index: 0, logprobs: [] };
  return [
    response,
    [
      { sequence_number: 0, type: "response.created", response: { ...response, status: "in_progress", output: [], usage: undefined } },
      { sequence_number: 1, type: "response.output_item.added", output_index: 0, item: { ...item, content: [] } },
      { sequence_number: 2, type: "response.content_part.added", ...at, part: { ...part, text: "" } },
      { sequence_number: 3, type: "response.output_text.delta", ...at, delta: "Hel" },
      { sequence_number: 4, type: "response.output_text.delta", ...at, delta: "lo" },
      { sequence_number: 5, type: "response.output_item.done", output_index: 0, item },
      { sequence_number: 6, type: "response.completed", response },
    ],
  ];
}

/** A call of Codex's own tool. */
export function responsesRunning(cmd: string): [OpenAI.Responses.Response, OpenAI.Responses.ResponseStreamEvent[]] {
  const item: OpenAI.Responses.ResponseFunctionToolCall = { type: "function_call", call_id: "t1", name: "exec_command", arguments: JSON.stringify({ cmd, yield_time_ms: 30000 }) };
  const response = { ...responses()[0], output: [item] };
  return [response, [{ sequence_number: 0, type: "response.output_item.done", output_index: 0, item }, { sequence_number: 1, type: "response.completed", response }]];
}

/** With a citation, after the context was compacted. */
export function anthropicBeta(): [Anthropic.Beta.BetaMessage, Anthropic.Beta.BetaRawMessageStreamEvent[]] {
  const citation = withNulls<Anthropic.Beta.BetaCitationCharLocation>({ type: "char_location", cited_text: "Hi", document_index: 0, start_char_index: 0, end_char_index: 2 });
  const summary = withNulls<Anthropic.Beta.BetaCompactionBlock>({ type: "compaction", content: "So far" });
  const iterations = [withNulls<Anthropic.Beta.BetaCompactionIterationUsage>({ type: "compaction", input_tokens: 100, output_tokens: 20, cache_creation_input_tokens: 0, cache_read_input_tokens: 0 })];
  const usage = withNulls<Anthropic.Beta.BetaUsage>({ input_tokens: 11, output_tokens: 7, iterations });
  const message = withNulls<Anthropic.Beta.BetaMessage>({ id: "m1", type: "message", role: "assistant", model: "claude-test", content: [summary, { type: "text", text: "Hello", citations: [citation] }], stop_reason: "end_turn", usage });
  return [
    message,
    [
      { type: "message_start", message: { ...message, content: [], stop_reason: null, usage: { ...usage, iterations: null } } },
      { type: "content_block_start", index: 0, content_block: { ...summary, content: null } },
      { type: "content_block_delta", index: 0, delta: { type: "compaction_delta", content: "So far", encrypted_content: null } },
      { type: "content_block_stop", index: 0 },
      { type: "content_block_start", index: 1, content_block: { type: "text", text: "", citations: null } },
      { type: "content_block_delta", index: 1, delta: { type: "citations_delta", citation } },
      { type: "content_block_delta", index: 1, delta: { type: "text_delta", text: "Hello" } },
      { type: "content_block_stop", index: 1 },
      { type: "message_delta", context_management: null, delta: withNulls<Anthropic.Beta.BetaRawMessageDeltaEvent.Delta>({ stop_reason: "end_turn" }), usage: withNulls<Anthropic.Beta.BetaMessageDeltaUsage>({ output_tokens: 7, iterations }) },
      { type: "message_stop" },
    ],
  ];
}

export function interaction(): [Partial<Interactions.Interaction>, Interactions.InteractionSSEEvent[]] {
  const ended = { id: "i1", model: "gemini-test", status: "completed", usage: { total_input_tokens: 11, total_output_tokens: 7 } };
  return [
    { ...ended, steps: [{ type: "model_output", content: [{ type: "text", text: "Hello" }] }] },
    [
      { event_type: "interaction.created", interaction: { id: ended.id, status: "in_progress" } },
      { event_type: "step.start", index: 0, step: { type: "model_output" } },
      { event_type: "step.delta", index: 0, delta: { type: "text", text: "Hel" } },
      { event_type: "step.delta", index: 0, delta: { type: "text", text: "lo" } },
      { event_type: "step.stop", index: 0 },
      { event_type: "interaction.completed", interaction: ended },
    ],
  ];
}
