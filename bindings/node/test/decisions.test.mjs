// `onDecision`.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ConfigurationError, mcpGuard, secureStdioSession, TransportSpoofingError } from "moorline";
import { call, Project, V2, waitFor } from "./support.mjs";

const calls = (records) => records.filter(({ event }) => event === "call").map(({ tool, verdict }) => [tool, verdict]);

async function callBoth(client) {
  assert.equal((await call(client, "echo")).isError, undefined);
  assert.equal((await call(client, "erase")).isError, true);
}

/** Records the process's warnings during a test, and keeps them off stderr. */
function warnings(t) {
  return t.mock.method(process, "emitWarning", () => {}).mock;
}

const WAYS = {
  "a secure session": (mock, options) => secureStdioSession(mock.server, options),
  mcpGuard: async (mock, options) => {
    const client = await mcpGuard(V2.client(), { ...options, server: "mock" });
    await client.connect(new V2.Stdio(mock.server));
    return client;
  },
};

for (const [way, connect] of Object.entries(WAYS)) {
  test(`${way}: it gets the records of the log`, async (t) => {
    const [project, seen] = [new Project(t), []];
    const onDecision = (record) => seen.push(record);
    const client = await project.keep(connect(project.bound(), { ...project.options, onDecision }));
    await callBoth(client);
    await client.close();
    assert.deepEqual(seen, project.audit);
    assert.deepEqual(calls(seen), [
      ["echo", "allow"],
      ["erase", "block"],
    ]);
  });
}

test("it gets a refusal at opening", async (t) => {
  const [project, seen] = [new Project(t), []];
  const mock = project.bound();
  const options = { ...project.options, onDecision: (record) => seen.push(`${record.verdict} ${record.rule}`) };
  await assert.rejects(secureStdioSession(project.mock({}, "other").server, options), TransportSpoofingError);
  const client = await mcpGuard(V2.client(), options);
  await assert.rejects(client.connect(new V2.Stdio(mock.server)), TransportSpoofingError);
  assert.deepEqual(seen, ["block TransportSpoofingError", "block TransportSpoofingError"]);
});

test("one that throws or rejects changes nothing", async (t) => {
  const [project, seen, warned] = [new Project(t), [], warnings(t)];
  const onDecision = (record) => {
    if (seen.push(record) % 2) throw new Error("no");
    return Promise.reject(Object.create(null));
  };
  const mock = project.bound();
  const client = await project.keep(secureStdioSession(mock.server, { ...project.options, onDecision }));
  await callBoth(client);
  await client.close();
  await waitFor(() => warned.callCount() === project.audit.length);
  assert.deepEqual([seen, mock.calls], [project.audit, ["echo"]]);
});

test("one that is stuck holds up nothing, and misses what does not fit", async (t) => {
  const [project, seen, warned] = [new Project(t), [], warnings(t)];
  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  const onDecision = (record) => released.then(() => seen.push(record.seq));
  const options = { ...project.options, agentId: "x".repeat(100_000), onDecision };
  const client = await project.keep(secureStdioSession(project.bound().server, options));
  for (let count = 0; count < 60; count++) assert((await call(client, "erase")).isError);
  await client.close();
  release();
  await waitFor(() => seen.length > 30);
  assert(seen.length < 50 && seen.every((seq, index) => seq === index + 1));
  assert.equal(calls(project.audit).length, 60);
  assert.match(warned.calls[0].arguments[0], /does not keep up/);
});

test("it must be a function", async (t) => {
  const project = new Project(t);
  await assert.rejects(
    secureStdioSession(project.bound().server, { ...project.options, onDecision: [] }),
    ConfigurationError,
  );
});
