// The secure sessions and the guarded transport, with each SDK and era.

import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import * as moorline from "moorline";
import { GuardedTransport, secureStdioSession } from "moorline";
import { call, isRunning, names, Project, SDKS, STATELESS, text, tool, V1, waitFor } from "./support.mjs";

for (const sdk of SDKS) {
  const open = (project, mock, options) =>
    project.keep(secureStdioSession(mock.server, { ...project.options, client: sdk.client(), ...options }));

  test(`${sdk.name}: an allowed call runs, and a blocked one never reaches the server`, async (t) => {
    const project = new Project(t);
    const mock = project.bound();
    const client = await open(project, mock, { agentId: "agent-7" });
    assert.equal(client.getProtocolEra?.() === "modern", sdk === STATELESS);
    assert.deepEqual(await names(client), ["echo"]);
    const args = { word: "żółć 🦀", big: "x".repeat(5 << 20) };
    assert.deepEqual(JSON.parse(text(await call(client, "echo", args))), args);
    assert.equal((await call(client, "erase")).isError, true);
    await client.close();
    assert.deepEqual(mock.calls, ["echo"]);
    assert(!isRunning(mock.started.pid));
    assert(project.audit.some((line) => line.tool === "erase" && line.agent_id === "agent-7"));
  });

  test(`${sdk.name}: an impostor is never started, and the client can then reach the real server`, async (t) => {
    const project = new Project(t);
    const [real, impostor, client] = [project.bound(), project.mock({}, "impostor"), sdk.client()];
    await assert.rejects(open(project, impostor), moorline.TransportSpoofingError);
    const transport = new GuardedTransport(impostor.server, project.options);
    await assert.rejects(client.connect(transport), moorline.TransportSpoofingError);
    assert.equal(impostor.started, undefined);
    assert.equal(await open(project, real, { client }), client);
  });

  test(`${sdk.name}: connect rejects with ServerIdentityError`, async (t) => {
    const project = new Project(t);
    const mock = project.bound({ version: "1.0.0" }, { version: ">=2" });
    const transport = new GuardedTransport(mock.server, project.options);
    await assert.rejects(sdk.client().connect(transport), moorline.ServerIdentityError);
    await assert.rejects(open(project, mock), { name: "ServerIdentityError", message: /must report the version/ });
    assert(!isRunning(mock.started.pid));
  });

  test(`${sdk.name}: a rug pull is stopped, in this session and the next`, async (t) => {
    const project = new Project(t);
    const mock = project.bound();
    const client = await open(project, mock, { integrity: "strict" });
    assert(!(await call(client, "echo")).isError);
    mock.update({ tools: [tool("echo", "Does another thing.")] });
    assert.equal((await call(client, "echo")).isError, true);
    assert.deepEqual(await names(await open(project, mock)), []);
    assert.deepEqual(mock.calls, ["echo"]);
  });

  test(`${sdk.name}: a server that dies fails the call, and closes the client`, async (t) => {
    const project = new Project(t);
    const client = await open(project, project.bound({ scripts: { echo: "os._exit(3)" } }));
    const errors = [];
    client.onerror = (error) => errors.push(error.name);
    await assert.rejects(call(client, "echo"), { name: "ServerConnectionError", message: /exited/ });
    await waitFor(() => client.transport === undefined);
    assert.deepEqual(errors, ["ServerConnectionError"]);
  });

  test(`${sdk.name}: concurrent calls keep their order and their results`, async (t) => {
    const project = new Project(t);
    const mock = project.bound();
    const client = await open(project, mock);
    const sent = Array.from({ length: 500 }, (_, n) => ({ n }));
    const results = await Promise.all(sent.map((args) => call(client, "echo", args)));
    assert.deepEqual(
      results.map((result) => JSON.parse(text(result))),
      sent,
    );
    assert.deepEqual(
      mock.received("tools/call").map((message) => message.params.arguments),
      sent,
    );
  });

  test(`${sdk.name}: progress comes before the result, and an abort reaches the server`, async (t) => {
    const project = new Project(t);
    const progress = `
for n in range(100):
    send({"method": "notifications/progress", "params": {"progressToken": message["id"], "progress": n}})
reply()`;
    const mock = project.bound({ scripts: { echo: progress } });
    const client = await open(project, mock);
    const seen = [];
    await sdk.call(client, { name: "echo" }, { onprogress: (update) => seen.push(update.progress) });
    assert.deepEqual(seen, [...Array(100).keys()]);

    mock.update({ scripts: { echo: "pass" } });
    const controller = new AbortController();
    const hanging = sdk.call(client, { name: "echo" }, { signal: controller.signal });
    await waitFor(() => mock.calls.length === 2);
    controller.abort("enough");
    await assert.rejects(hanging, /enough/);
    await waitFor(() => mock.received("notifications/cancelled").length === 1);
  });
}

test("the default client speaks to a server of either era alone", async (t) => {
  for (const [era, expected] of Object.entries({ handshake: "legacy", stateless: "modern" })) {
    const project = new Project(t);
    const client = await project.keep(secureStdioSession(project.bound({ era }).server, project.options));
    assert.equal(client.getProtocolEra(), expected);
    assert.equal(text(await call(client, "echo")), "{}");
  }
});

test("a server that declines both eras is reported in its first words", async (t) => {
  const project = new Project(t);
  const decline = `send({"id": message["id"], "error": {"code": -32000, "message": "ServerIdentityError: no licence"}})`;
  const mock = project.bound({ era: "handshake", scripts: { initialize: decline } });
  const opening = secureStdioSession(mock.server, project.options);
  await assert.rejects(opening, { name: "ServerConnectionError", message: /no licence/ });
  assert.equal(mock.received("server/discover").length, 1);
  assert(!isRunning(mock.started.pid));
});

test("the server gets the environment that the SDK would give it, but no code to load", async (t) => {
  const project = new Project(t);
  const mock = project.bound();
  const server = { ...mock.server, env: { TOKEN: "x" } };
  await (await project.keep(V1.client())).connect(new V1.Stdio(server));
  const direct = mock.started;
  await project.keep(secureStdioSession(server, project.options));
  assert.notEqual(mock.started.pid, direct.pid);
  const comparable = ({ env }) => Object.entries(env).filter(([name]) => !/^(npm|pip|uv)_/i.test(name));
  assert.deepEqual(comparable(mock.started).sort(), comparable(direct).sort());
  const loader = { ...mock.server, env: { PYTHONPATH: project.folder } };
  await assert.rejects(secureStdioSession(loader, project.options), moorline.TransportSpoofingError);
});

test("lockPath moves the lock, and locked hides what has no pin", async (t) => {
  const project = new Project(t);
  const [mock, lockPath] = [project.bound(), join(project.folder, "other.lock")];
  const listed = async (options) =>
    names(await project.keep(secureStdioSession(mock.server, { ...project.options, lockPath, ...options })));
  assert.deepEqual(await listed({ locked: true }), []);
  assert.deepEqual(await listed({}), ["echo"]);
  assert.deepEqual(await listed({ locked: true }), ["echo"]);
  assert(existsSync(lockPath) && !existsSync(join(project.folder, "policy.lock")));
});

test("a silent handshake ends at the timeout or the signal, and leaves no server", async (t) => {
  const project = new Project(t);
  const mock = project.bound({ scripts: { initialize: "pass" } });
  const controller = new AbortController();
  const opening = secureStdioSession(mock.server, { ...project.options, signal: controller.signal });
  await waitFor(() => mock.started);
  controller.abort();
  await assert.rejects(opening, { name: "AbortError" });
  assert(!isRunning(mock.started.pid));
  const hurried = secureStdioSession(mock.server, { ...project.options, handshakeTimeoutMs: 1000 });
  await assert.rejects(hurried, moorline.ServerConnectionError);
});

test("used by hand, the transport delivers a backlog and all that was sent before it closes", async (t) => {
  const project = new Project(t);
  const mock = project.bound();
  const transport = await project.keep(new GuardedTransport(mock.server, project.options));
  const reply = new Promise((resolve) => Object.assign(transport, { onmessage: resolve }));
  await transport.start();
  await transport.send({ jsonrpc: "2.0", id: "a", method: "ping" });
  assert.deepEqual(await reply, { jsonrpc: "2.0", id: "a", result: {} });
  const note = (size) => transport.send({ jsonrpc: "2.0", method: "note", params: { text: "x".repeat(size) } });
  await Promise.all([note(2 << 20), note(2 << 20)]);
  await waitFor(() => mock.received("note").length === 2);
  await note(1);
  await transport.close();
  assert.equal(mock.received("note").length, 3);
  await assert.rejects(note(1), moorline.ServerConnectionError);
});

test("bad input is a ConfigurationError that names the cause, and starts nothing", async (t) => {
  const project = new Project(t);
  const [mock, { options }] = [project.bound(), project];
  const cases = [
    [[mock.server], /`policyPath` must be .* missing/],
    [[mock.server, "absent.yaml"], /absent\.yaml/],
    [[mock.server, { ...options, integirty: "strict" }], /`integirty` is not/],
    [[mock.server, { ...options, integrity: "paranoid" }], /`snapshot` or `strict`/],
    [[mock.server, { ...options, locked: "yes" }], /`locked` must be true or false/],
    [[mock.server, { ...options, server: "other" }], /other/],
    [[mock.server, { ...options, client: {} }], /`client` must be/],
    [[mock.server, options.policyPath, "strict"], /too many arguments/],
    [[{ ...mock.server, args: "-S" }, options], /`args` must be an array/],
    [[{ ...mock.server, env: { PORT: 80 } }, options], /`env` must be/],
    [[undefined, options], /`command` must be/],
  ];
  for (const [args, message] of cases) {
    await assert.rejects(secureStdioSession(...args), { name: "ConfigurationError", message });
  }
  writeFileSync(options.policyPath, 'version: "2.0"\nservrs: {}\n');
  const error = await secureStdioSession(mock.server, options).catch((error) => error);
  assert(error instanceof moorline.PolicyValidationError && error instanceof moorline.ConfigurationError);
  assert.match(error.message, /servrs/);
  assert.equal(mock.started, undefined);
});
