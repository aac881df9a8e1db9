// The official client, which lists again only when a server that declared `listChanged` says so.
// Usage: node relisting_client.mjs NODE_MODULES COMMAND ARGS... It prints each listing's names as a line of JSON.
import { createRequire } from "node:module";

const [modules, command, ...args] = process.argv.slice(2);
const require = createRequire(`${modules}/`);
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const print = (tools) => console.log(JSON.stringify(tools.map((tool) => tool.name)));
const listChanged = { tools: { onChanged: (_error, tools) => print(tools) } };
const client = new Client({ name: "test", version: "1" }, { listChanged });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
print((await client.listTools()).tools);
process.stdin.on("end", () => client.close()).resume();
