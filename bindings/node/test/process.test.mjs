// How sessions live and end with their process, in both module systems.

import assert from "node:assert/strict";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { ALLOW_ALL, httpServer, isRunning, Project, waitFor } from "./support.mjs";

const STUBBORN = `
import atexit, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
atexit.register(time.sleep, 600)`;

/** Runs a program that has `moorline`, `server`, `options` and `open()` in scope. */
function program(project, server, body, kind = "module") {
  const load = kind === "module" ? "(name) => import(name)" : "require";
  const source = `(async () => {
    const load = ${load};
    const [moorline, server, options] = [await load("moorline"), ...${JSON.stringify([server, project.options])}];
    const open = () => moorline.secureStdioSession(server, options);
    ${body}
  })()`;
  return project.node([`--input-type=${kind}`, "--eval", source]);
}

async function outcome(child) {
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
  assert.equal(code, 0, stderr);
  return { stdout: stdout.trim(), stderr };
}

for (const kind of ["module", "commonjs"]) {
  test(`${kind}: the client is the caller's own class, and closed or refused sessions let it exit`, async (t) => {
    const project = new Project(t);
    const body = `
      const client = await open();
      await client.close();
      const error = await moorline.secureStdioSession({ command: "other" }, options).catch((error) => error);
      const { Client } = await load("@modelcontextprotocol/client");
      console.log(client instanceof Client, error instanceof (await import("moorline")).TransportSpoofingError);`;
    assert.equal((await outcome(program(project, project.bound().server, body, kind))).stdout, "true true");
  });
}

test("process.exit leaves no server, and loses no notice", async (t) => {
  const project = new Project(t);
  const mock = project.bound({ start: STUBBORN });
  const body = `await (await open()).callTool({ name: "erase" }); process.exit(0);`;
  assert.match((await outcome(program(project, mock.server, body))).stderr, /blocked a call of `erase`/);
  await waitFor(() => !isRunning(mock.started.pid));
});

test("an open session keeps the process alive, and Ctrl-C leaves no server", async (t) => {
  const project = new Project(t);
  const mock = project.bound({ start: STUBBORN });
  const body = `await open(); setTimeout(() => console.log("alive"), 200).unref();`;
  const child = program(project, mock.server, body);
  assert.equal(`${(await Promise.race([once(child.stdout, "data"), once(child, "exit")]))[0]}`, "alive\n");
  child.kill("SIGINT");
  assert.equal((await once(child, "exit"))[1], "SIGINT");
  await waitFor(() => !isRunning(mock.started.pid));
});

test("Node's own children and the guard's are both reaped", async (t) => {
  const project = new Project(t);
  const body = `
    const { exec } = await load("node:child_process");
    for (let round = 0; round < 3; round++) {
      const client = await open();
      await Promise.all([new Promise((resolve) => exec("true", resolve)), client.close()]);
    }
    console.log("done");`;
  assert.equal((await outcome(program(project, project.bound().server, body))).stdout, "done");
});

test("a worker has its own environment, and its end takes its server and no other", async (t) => {
  const project = new Project(t);
  const mock = project.mock();
  // biome-ignore lint/suspicious/noTemplateCurlyInString: the policy's syntax
  const transport = { type: "stdio", ...mock.server, env: { TOKEN: "${TOKEN}" } };
  project.policy({ mock: { transport, tools: ALLOW_ALL } });
  const work = `
    const { parentPort, workerData } = require("node:worker_threads");
    require("moorline").secureStdioSession(...workerData).then(async (client) => {
      await client.callTool({ name: "echo" });
      parentPort.postMessage("open");
      for (;;) await client.ping();
    });`;
  const body = `
    const [{ Worker }, { once }] = [load("node:worker_threads"), load("node:events")];
    process.env.TOKEN = "main";
    const client = await open();
    const worker = new Worker(${JSON.stringify(work)}, { eval: true, workerData: [server, options], env: { TOKEN: "worker" } });
    await once(worker, "message");
    await worker.terminate();
    process.once("SIGTERM", () => client.ping().then(() => client.close()));
    console.log("terminated");`;
  const child = program(project, mock.server, body, "commonjs");
  const ended = outcome(child);
  await Promise.race([once(child.stdout, "readable"), ended]);
  assert.equal(mock.started.env.TOKEN, "worker");
  await waitFor(() => !isRunning(mock.started.pid));
  child.kill("SIGTERM");
  assert.equal((await ended).stdout, "terminated");
});

test("mcpGuard does not keep alive a process that would have exited", async (t) => {
  const project = new Project(t);
  const { port } = await project.keep(httpServer("127.0.0.1"));
  project.policy({ remote: { tools: ALLOW_ALL } });
  const body = `
    const { Client, StreamableHTTPClientTransport } = await load("@modelcontextprotocol/client");
    const client = await moorline.mcpGuard(new Client({ name: "test", version: "1" }), options);
    await client.connect(new StreamableHTTPClientTransport(new URL(server)));
    console.log((await client.callTool({ name: "where" })).content[0].text);`;
  assert.equal((await outcome(program(project, `http://127.0.0.1:${port}/mcp`, body))).stdout, "127.0.0.1");
});
