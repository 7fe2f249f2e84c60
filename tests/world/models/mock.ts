// The three model APIs, over TLS. The compiler checks every reply against its SDK's own types.
import type Anthropic from "@anthropic-ai/sdk";
import { FinishReason, type GenerateContentResponse, type Part } from "@google/genai";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { text } from "node:stream/consumers";
import type OpenAI from "openai";

const key = "sk-real-0123456789abcdef";

function openai(): [OpenAI.ChatCompletion, OpenAI.ChatCompletionChunk[]] {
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

function anthropic(): [Anthropic.Message, Anthropic.RawMessageStreamEvent[]] {
  const words = withNulls<Anthropic.TextBlock>({ type: "text", text: "Hello" });
  const call = withNulls<Anthropic.ToolUseBlock>({ type: "tool_use", id: "t1", name: "get_time", input: { zone: "UTC" }, caller: { type: "direct" } });
  const usage = (output_tokens: number) => withNulls<Anthropic.Usage>({ input_tokens: 11, output_tokens });
  const message = withNulls<Anthropic.Message>({ id: "m1", type: "message", role: "assistant", model: "claude-test", content: [words, call], stop_reason: "tool_use", usage: usage(7) });
  return [
    message,
    [
      { type: "message_start", message: { ...message, content: [], stop_reason: null, usage: usage(1) } },
      { type: "content_block_start", index: 0, content_block: { ...words, text: "" } },
      { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: "Hel" } },
      { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: "lo" } },
      { type: "content_block_stop", index: 0 },
      { type: "content_block_start", index: 1, content_block: { ...call, input: {} } },
      { type: "content_block_delta", index: 1, delta: { type: "input_json_delta", partial_json: '{"zone":' } },
      { type: "content_block_delta", index: 1, delta: { type: "input_json_delta", partial_json: '"UTC"}' } },
      { type: "content_block_stop", index: 1 },
      { type: "message_delta", delta: withNulls<Anthropic.RawMessageDeltaEvent.Delta>({ stop_reason: "tool_use" }), usage: withNulls<Anthropic.MessageDeltaUsage>({ output_tokens: 7 }) },
      { type: "message_stop" },
    ],
  ];
}

type GeminiReply = Pick<GenerateContentResponse, "candidates" | "usageMetadata">;

function gemini(): [GeminiReply, GeminiReply[]] {
  const call = { functionCall: { name: "get_time", args: { zone: "UTC" } } };
  const reply = (parts: Part[], finishReason?: FinishReason): GeminiReply => (
    { candidates: [{ index: 0, content: { role: "model", parts }, finishReason }], usageMetadata: { promptTokenCount: 11, candidatesTokenCount: 7 } });
  return [reply([{ text: "Hello" }, call], FinishReason.STOP), [reply([{ text: "Hel" }]), reply([{ text: "lo" }]), reply([call], FinishReason.STOP)]];
}

const routes: [RegExp, string, () => [object, object[]]][] = [
  [/^\/openai\/v1\/chat\/completions$/, "authorization", openai],
  [/^\/anthropic\/v1\/messages$/, "x-api-key", anthropic],
  [/^\/gemini\/v1beta\/models\/[\w-]+:(generate|streamGenerate)Content/, "x-goog-api-key", gemini],
];

const tls = { key: readFileSync(`${process.env.WORLD}/tls/key.pem`), cert: readFileSync(`${process.env.WORLD}/tls/server.pem`) };
createServer(tls, async (request, response) => {
  const asked = `${request.url} ${await text(request)}`;
  const route = routes.find(([path]) => path.test(request.url ?? ""));
  const given = String(request.headers[route?.[1] ?? ""]);
  const refuse = (code: number, message: string) => response.writeHead(code, { "content-type": "application/json", "x-note": message }).end(JSON.stringify({ error: { code, message } }));
  if (!route) return refuse(404, "No such path");
  if (!given.endsWith(key) || asked.includes("-echo")) return refuse(401, `Incorrect key: ${given}`);
  if (asked.includes("-busy")) return refuse(429, "Slow down");
  if (asked.includes("-slow")) return response.write("not JSON, and never finished");
  const [whole, events] = route[2]();
  if (!/"stream":true|alt=sse/.test(asked)) return response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(whole));
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const event of events) response.write(`${"type" in event ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
  response.end(route[2] === openai ? "data: [DONE]\n\n" : "");
}).listen(9443);
