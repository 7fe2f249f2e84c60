// The model APIs, over TLS: below a.test:9443/PROVIDER, and at the providers' own names.
import { readFileSync } from "node:fs";
import type { RequestListener } from "node:http";
import { createServer } from "node:https";
import { text } from "node:stream/consumers";
import { anthropic, anthropicBeta, gemini, interaction, openai, responses, responsesRunning } from "./replies.js";

const key = "sk-real-0123456789abcdef";

const routes: [RegExp, string, (callsTool: boolean) => [object, object[]]][] = [
  [/^(\/openai)?\/v1\/chat\/completions$/, "authorization", openai],
  [/^(\/openai)?\/v1\/responses$/, "authorization", responses],
  [/^(\/anthropic)?\/v1\/messages\?compacted$/, "x-api-key", anthropicBeta],
  [/^(\/anthropic)?\/v1\/messages(\?|$)/, "x-api-key", anthropic],
  [/^(\/gemini)?\/v1beta\/models\/[\w.-]+:(generate|streamGenerate)Content/, "x-goog-api-key", gemini],
  [/^(\/gemini)?\/v1beta\/interactions/, "x-goog-api-key", interaction],
];

/** A coding agent that is told to "do the task" is made to run agent_task.sh, once. */
function task(asked: string): [object, object[]] | undefined {
  if (!asked.includes("do the task") || /"(tool_result|function_call_output)"/.test(asked)) return undefined;
  if (asked.includes('"name":"Bash"')) return anthropic(true, "Bash", { command: "agent_task.sh" });
  return asked.includes('"name":"exec_command"') ? responsesRunning("$WORLD/kit/scripts/agent_task.sh") : undefined;
}

const tls = { key: readFileSync(`${process.env.WORLD}/tls/key.pem`), cert: readFileSync(`${process.env.WORLD}/tls/server.pem`) };
const serve: RequestListener = async (request, response) => {
  const asked = `${request.url} ${await text(request)}`;
  const route = routes.find(([path]) => path.test(request.url ?? ""));
  const given = String(request.headers[route?.[1] ?? ""] ?? request.headers.authorization);
  const refuse = (code: number, message: string) => response.writeHead(code, { "content-type": "application/json", "x-note": message }).end(JSON.stringify({ error: { code, message } }));
  if (request.headers.upgrade) return refuse(426, "No WebSocket here");
  const model = /"model": ?"([^"]*)|\/models\/([^:]*)/.exec(asked)?.[0] ?? "";
  if (!route) return refuse(404, "No such path");
  if (!given.endsWith(key) || model.endsWith("-echo")) return refuse(401, `Incorrect key: ${given}`);
  if (model.endsWith("-busy")) return refuse(429, "Slow down");
  if (model.endsWith("-slow")) return response.write("not JSON, and never finished");
  const [whole, events] = task(asked) ?? route[2](asked.includes("get_time"));
  if (!/"stream":true|alt=sse/.test(asked)) return response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(whole));
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const event of model.endsWith("-cut") ? events.slice(0, -2) : events) response.write(`${"type" in event ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
  response.end(route[2] === openai ? "data: [DONE]\n\n" : "");
};
createServer(tls, serve).listen(443, "11.77.0.11");
createServer(tls, serve).listen(9443);
