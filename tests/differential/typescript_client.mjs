// The official TypeScript client, of the major version in argv[3]. Takes the jobs in the file argv[2], and prints a
// line of JSON for each. runner.py describes jobs and outcomes.
import { closeSync, openSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";

const require = createRequire(new URL("../../.peers/node/", import.meta.url));
const isVersion2 = process.argv[3] === "2";
const modules = isVersion2
  ? ["client", "client/stdio"]
  : ["sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/sse.js", "sdk/client/streamableHttp.js", "sdk/types.js"];
const sdk = Object.assign({}, ...modules.map((name) => require(`@modelcontextprotocol/${name}`)));

// The job's own timeout comes first, so that a hang is never taken for an error.
const NO_TIMEOUT = { timeout: 3_600_000 };
// As long as the Python client waits for `server/discover`.
const PROBE_TIMEOUT = 10_000;
const ANSWERS = [
  [
    "sampling/createMessage",
    sdk.CreateMessageRequestSchema,
    { role: "assistant", content: { type: "text", text: "sampled" }, model: "test" },
  ],
  ["elicitation/create", sdk.ElicitRequestSchema, { action: "accept", content: { name: "elicited" } }],
  ["roots/list", sdk.ListRootsRequestSchema, { roots: [{ uri: "file:///srv/root" }] }],
];

function describe(error) {
  return { error: `${error.name}: ${error.message}`.slice(0, 600) };
}

function createTransport(job, stderr) {
  if (job.command) {
    const [command, ...args] = job.command;
    return new sdk.StdioClientTransport({ command, args, env: job.env, stderr });
  }
  const Transport = job.transport === "sse" ? sdk.SSEClientTransport : sdk.StreamableHTTPClientTransport;
  return new Transport(new URL(job.url));
}

function createClient(job, start, notifications) {
  const options = { capabilities: { sampling: {}, elicitation: {}, roots: {} } };
  if (job.era === "stateless") {
    options.versionNegotiation = { mode: "auto" };
  } else if (job.era === "fallback") {
    options.versionNegotiation = { mode: "auto", probe: { timeoutMs: PROBE_TIMEOUT } };
  }
  const client = new sdk.Client({ name: "differential", version: String(start) }, options);
  for (const [method, schema, result] of ANSWERS) {
    client.setRequestHandler(isVersion2 ? method : schema, () => result);
  }
  client.fallbackNotificationHandler = async ({ method }) => notifications.push(method);
  return client;
}

// Follows cursors as a host does: until one is empty or comes again.
async function listTools(client) {
  const tools = [];
  const cursors = [];
  for (;;) {
    const page = await client.listTools(cursors.length > 0 ? { cursor: cursors.at(-1) } : undefined, NO_TIMEOUT);
    tools.push(...page.tools);
    if (!page.nextCursor || cursors.includes(page.nextCursor)) {
      return tools;
    }
    cursors.push(page.nextCursor);
  }
}

async function take(client, step, notifications) {
  switch (step.action) {
    case "list":
      return listTools(client);
    case "first page":
      return (await client.listTools(undefined, NO_TIMEOUT)).tools;
    case "call": {
      const params = { name: step.name, arguments: step.arguments };
      const options = step.progress ? { ...NO_TIMEOUT, onprogress() {} } : NO_TIMEOUT;
      return isVersion2 ? client.callTool(params, options) : client.callTool(params, undefined, options);
    }
    case "resources":
      return (await client.listResources(undefined, NO_TIMEOUT)).resources;
    case "read":
      return (await client.readResource({ uri: step.uri }, NO_TIMEOUT)).contents;
    case "prompts":
      return (await client.listPrompts(undefined, NO_TIMEOUT)).prompts;
    case "ping":
      await client.ping(NO_TIMEOUT);
      return "answered";
    case "subscribe":
      await client.listen({ toolsListChanged: true }, NO_TIMEOUT);
      return "acknowledged";
    case "pause":
      return sleep(1000, "paused");
    case "notification":
      while (!notifications.includes(step.expect)) {
        await sleep(50);
      }
      return step.expect;
  }
  throw new Error(`unknown action ${step.action}`);
}

async function runSession(job, client, transport, notifications, outcomes) {
  try {
    await client.connect(transport, NO_TIMEOUT);
  } catch (error) {
    outcomes.push(...job.steps.map(() => describe(error)));
    return;
  }
  for (const step of job.steps) {
    try {
      outcomes.push({ value: await take(client, step, notifications) });
    } catch (error) {
      outcomes.push(describe(error));
    }
  }
}

async function run(job) {
  const outcomes = [];
  const stderr = openSync(job.stderr, "w");
  const timeout = sleep(job.timeout * 1000, "timeout");
  for (let start = 1; start <= job.starts; start++) {
    const notifications = [];
    const client = createClient(job, start, notifications);
    const transport = createTransport(job, stderr);
    const sessionOutcomes = [];
    const end = await Promise.race([runSession(job, client, transport, notifications, sessionOutcomes), timeout]);
    outcomes.push(...sessionOutcomes);
    await transport.close();
    if (end === "timeout") {
      break;
    }
  }
  closeSync(stderr);
  await new Promise((resolve) => process.stdout.write(`${JSON.stringify({ key: job.key, outcomes })}\n`, resolve));
}

async function work(jobs) {
  while (jobs.length > 0) {
    await run(jobs.shift());
  }
}

// An SDK may reject a promise of its own when a server misbehaves. That must not end the other jobs.
process.on("unhandledRejection", (error) => console.error(error));
// Stdout is for the outcomes alone.
console.debug = console.error;
const plan = JSON.parse(readFileSync(process.argv[2], "utf8"));
await Promise.all(Array.from({ length: plan.concurrency }, () => work(plan.jobs)));
process.exit(0);
