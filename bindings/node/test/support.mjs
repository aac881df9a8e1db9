// Policies, servers and SDKs for the tests.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import * as client2 from "@modelcontextprotocol/client";
import * as stdio2 from "@modelcontextprotocol/client/stdio";
import * as client1 from "@modelcontextprotocol/sdk/client/index.js";
import * as stdio1 from "@modelcontextprotocol/sdk/client/stdio.js";
import * as types1 from "@modelcontextprotocol/sdk/types.js";

export const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
export const EVERYTHING = join(ROOT, ".peers/node/node_modules/@modelcontextprotocol/server-everything/dist/index.js");
export const PYTHON = join(ROOT, ".peers/py2/bin/python");
export const ALLOW_ALL = [{ name: "*", action: "allow" }];
const INFO = { name: "test", version: "1" };

const SCHEMAS = {
  "sampling/createMessage": types1.CreateMessageRequestSchema,
  "elicitation/create": types1.ElicitRequestSchema,
  "roots/list": types1.ListRootsRequestSchema,
};
export const V1 = {
  name: "1.x",
  Stdio: stdio1.StdioClientTransport,
  client: (options) => new client1.Client(INFO, options),
  call: (client, params, options) => client.callTool(params, undefined, options),
  handle: (client, method, handler) => client.setRequestHandler(SCHEMAS[method], handler),
};
export const V2 = {
  name: "2.x",
  Stdio: stdio2.StdioClientTransport,
  client: (options) => new client2.Client(INFO, options),
  call: (client, params, options) => client.callTool(params, options),
  handle: (client, method, handler) => client.setRequestHandler(method, handler),
};
export const STATELESS = {
  ...V2,
  name: "2.x, stateless",
  client: (options) => V2.client({ versionNegotiation: { mode: "auto" }, ...options }),
};
export const SDKS = [V1, V2, STATELESS];

export const tool = (name, description = "Does a thing.") => ({ name, description, inputSchema: { type: "object" } });
export const text = (result) => result.content.map((item) => item.text ?? "").join("");
export const names = async (client) => (await client.listTools()).tools.map((tool) => tool.name);
export const call = (client, name, args = {}) => client.callTool({ name, arguments: args });
const lines = (path) => (fs.existsSync(path) ? fs.readFileSync(path, "utf8").split("\n").slice(0, -1) : []);

export async function waitFor(condition) {
  const deadline = Date.now() + 60_000;
  while (!(await condition())) {
    assert(Date.now() < deadline, `never came true: ${condition}`);
    await sleep(20);
  }
}

export function isRunning(pid) {
  const table = execFileSync("ps", ["-A", "-o", "pid=,stat="], { encoding: "utf8" });
  return new RegExp(`^ *${pid} +[^Z ]`, "m").test(table);
}

/** A stdio server whose behaviour is a file: see tests/support/mock_server.py. */
class Mock {
  config = { name: "mock", tools: [tool("echo"), tool("erase")] };

  constructor(stem, config) {
    this.stem = stem;
    this.server = { command: PYTHON, args: ["-S", join(ROOT, "tests/support/mock_server.py"), `${stem}.json`] };
    this.update(config);
  }

  update(config) {
    fs.writeFileSync(`${this.stem}.new`, JSON.stringify(Object.assign(this.config, config)));
    fs.renameSync(`${this.stem}.new`, `${this.stem}.json`);
  }

  /** What the server saw of its process, if it ever ran. */
  get started() {
    return fs.existsSync(`${this.stem}.started`) ? JSON.parse(fs.readFileSync(`${this.stem}.started`)) : undefined;
  }

  received(method) {
    const messages = lines(`${this.stem}.log`).map((line) => JSON.parse(line));
    return messages.filter((message) => message.method === method);
  }

  get calls() {
    return this.received("tools/call").map((message) => message.params.name);
  }
}

/** A folder with a policy and a state folder of its own, and what one test has opened. */
export class Project {
  folder = fs.mkdtempSync(join(tmpdir(), "moorline-"));
  options = { policyPath: join(this.folder, "policy.yaml"), stateDir: join(this.folder, "state") };
  #cleanups = [() => fs.rmSync(this.folder, { recursive: true })];

  constructor(t) {
    t.after(async () => {
      for (const cleanup of this.#cleanups.reverse()) await cleanup();
    });
  }

  /** Closes `client` at the end of the test. */
  async keep(opening) {
    const client = await opening;
    this.#cleanups.push(() => client.close());
    return client;
  }

  policy(servers) {
    fs.writeFileSync(this.options.policyPath, JSON.stringify({ version: "2.0", servers }));
  }

  mock(config = {}, name = "mock") {
    return new Mock(join(this.folder, name), config);
  }

  /** A mock, and a policy that binds it and allows `echo`. */
  bound(config = {}, entry = {}) {
    const mock = this.mock(config);
    const tools = [{ name: "echo", action: "allow" }];
    this.policy({ mock: { transport: { type: "stdio", ...mock.server }, tools, ...entry } });
    return mock;
  }

  get audit() {
    return lines(join(this.options.stateDir, "audit.jsonl")).map((line) => JSON.parse(line));
  }

  /** Starts Node, in the checkout so that it finds the package. */
  node(args, options = {}) {
    const child = spawn(process.execPath, args, { cwd: ROOT, stdio: ["ignore", "pipe", "pipe"], ...options });
    this.#cleanups.push(() => child.kill("SIGKILL"));
    return child;
  }

  /** Starts server-everything in one of its HTTP modes, and returns its origin. */
  async everything(mode) {
    const probe = await httpServer("127.0.0.1");
    await probe.close();
    this.node([EVERYTHING, mode], { env: { PORT: probe.port }, stdio: "ignore" });
    await waitFor(() => {
      const socket = connect(probe.port, "127.0.0.1");
      return once(socket, "connect").then(
        () => socket.destroy(),
        () => false,
      );
    });
    return `http://127.0.0.1:${probe.port}`;
  }
}

/** A Streamable HTTP server of both eras that records requests and keeps no connection open. Its `hang` never ends. */
export async function httpServer(address, port = 0) {
  const requests = [];
  const server = createServer(async (request, response) => {
    response.setHeader("connection", "close");
    const message = request.method === "POST" ? await json(request) : {};
    requests.push({ headers: request.headers, response, ...message });
    if (message.id === undefined) return response.writeHead(message.method ? 202 : 405).end();
    if (message.params?.name === "hang") return;
    const [serverInfo, capabilities] = [{ name: "remote", version: "1" }, { tools: {} }];
    const inputSchema = { type: "object", properties: { region: { type: "string", "x-mcp-header": "Region" } } };
    const result = {
      initialize: { protocolVersion: message.params?.protocolVersion, serverInfo, capabilities },
      "server/discover": { supportedVersions: ["2026-07-28"], capabilities },
      "tools/list": { tools: [{ name: "where", inputSchema }, tool("hang")] },
      "tools/call": { content: [{ type: "text", text: address }] },
    }[message.method];
    const _meta = { "io.modelcontextprotocol/serverInfo": serverInfo };
    const stateless = { resultType: "complete", ttlMs: 0, cacheScope: "private", _meta };
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ jsonrpc: "2.0", id: message.id, result: { ...stateless, ...result } }));
  });
  await once(server.listen(port, address), "listening");
  const close = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
  return { port: server.address().port, requests, close };
}
