// Vercel's AI SDK behind the guard. The model is a script, so this needs no key.
import { createMCPClient } from "@ai-sdk/mcp";
import { generateText, stepCountIs } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { GuardedTransport } from "moorline";

const POLICY = new URL("policy.yaml", import.meta.url);

const turn = (part, reason) => ({
  content: [part],
  finishReason: { unified: reason },
  usage: { inputTokens: {}, outputTokens: {} },
  warnings: [],
});
const query = (toolCallId, sql) =>
  turn({ type: "tool-call", toolCallId, toolName: "query", input: JSON.stringify({ sql }) }, "tool-calls");
const model = new MockLanguageModelV4({
  doGenerate: [
    query("1", "DELETE FROM orders"),
    query("2", "SELECT count(*) FROM orders"),
    turn({ type: "text", text: "Done." }, "stop"),
  ],
});

const transport = new GuardedTransport({ command: "python3", args: ["server.py"] }, POLICY);
const client = await createMCPClient({ transport });
try {
  const tools = await client.tools();
  const { steps } = await generateText({ model, tools, prompt: "Tidy up the orders.", stopWhen: stepCountIs(5) });
  for (const { output } of steps.flatMap((step) => step.toolResults)) {
    console.log("The model read:", output.content[0].text);
  }
} finally {
  await client.close();
}
