// One contestant of the TypeScript benchmark: `worker.mjs PACKAGE [INTEGRITY] POLICY COMMAND...`.
// For each number on stdin, it makes that many calls and prints their times.

import assert from "node:assert";
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [contestant, ...rest] = process.argv.slice(2);
const integrity = contestant === "unguarded" ? undefined : rest.shift();
const [policyPath, command, ...args] = rest;

let client = new Client({ name: "bench", version: "1" });
if (integrity) {
  const { secureStdioSession } = await import("moorline");
  client = await secureStdioSession({ command, args }, { policyPath, integrity, client });
} else {
  await client.connect(new StdioClientTransport({ command, args }));
}
await client.listTools();
console.log("ready");

for await (const line of createInterface({ input: process.stdin })) {
  const times = [];
  while (times.length < Number(line)) {
    const began = performance.now();
    const result = await client.callTool({ name: "tool_0", arguments: { text: "hello", n: 1 } });
    times.push((performance.now() - began) / 1000);
    assert.equal(result.content[0].text, "hello");
  }
  console.log(JSON.stringify(times));
}
await client.close();
