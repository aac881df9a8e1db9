// A stand-in for a database's MCP server, with no dependencies.

import { createInterface } from "node:readline";

const inputSchema = { type: "object", properties: { sql: { type: "string" } } };
const results = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "orders_db", version: "1.0.0" },
  }),
  "tools/list": () => ({ tools: ["query", "drop_table"].map((name) => ({ name, inputSchema })) }),
  "tools/call": (call) => ({ content: [{ type: "text", text: `ran ${call.arguments.sql}` }] }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  const reply = results[method] ? { result: results[method](params) } : { error: { code: -32601, message: method } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
}
