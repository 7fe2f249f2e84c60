// Each maker's SDK, with no configuration: a plain call, a streamed one and one that is refused.
import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import OpenAI from "openai";

const messages = [{ role: "user" as const, content: "What time is it?" }];
const status = (call: Promise<unknown>) => call.catch((error: { status: number }) => error.status);

async function openai() {
  const chat = new OpenAI().chat.completions;
  const request = { model: "gpt-test", messages, tools: [{ type: "function" as const, function: { name: "get_time" } }] };
  const replies = [await chat.create(request), await chat.stream(request).finalChatCompletion()];
  const said = replies.flatMap(({ choices: [{ message }] }) => {
    const call = message.tool_calls?.[0];
    return [message.content, call?.type === "function" && JSON.parse(call.function.arguments).zone === "UTC" && call.function.name];
  });
  console.log("openai", ...said, await status(chat.create({ ...request, model: "gpt-busy" }, { maxRetries: 0 })));
}

async function anthropic() {
  const api = new Anthropic().messages;
  const request = { model: "claude-test", max_tokens: 50, messages, tools: [{ name: "get_time", input_schema: { type: "object" as const } }] };
  const replies = [await api.create(request), await api.stream(request).finalMessage()];
  const said = replies.flatMap((reply) => reply.content.map((block) => ("text" in block ? block.text : "name" in block && block.name)));
  console.log("anthropic", ...said, await status(api.create({ ...request, model: "claude-busy" }, { maxRetries: 0 })));
}

async function gemini() {
  const models = new GoogleGenAI({}).models;
  const request = { model: "gemini-test", contents: messages[0].content, config: { tools: [{ functionDeclarations: [{ name: "get_time" }] }] } };
  const plain = (await models.generateContent(request)).candidates?.[0].content?.parts ?? [];
  const streamed = [];
  for await (const chunk of await models.generateContentStream(request)) streamed.push(...(chunk.candidates?.[0].content?.parts ?? []));
  const said = [plain, streamed].flatMap((parts) => [parts.map((part) => part.text ?? "").join(""), parts.at(-1)?.functionCall?.name]);
  console.log("gemini", ...said, await status(models.generateContent({ ...request, model: "gemini-busy" })));
}

await openai();
await anthropic();
await gemini();
