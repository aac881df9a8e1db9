// What the guard adds to a session reaches the user, by each way of putting it on.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { ResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { mcpGuard, secureStdioSession } from "moorline";
import { call, names, Project, ROOT, SDKS, STATELESS, tool, V1, waitFor } from "./support.mjs";

const COUNT = { type: "object", properties: { n: { type: "integer" } }, required: ["n"] };
const TOOLS = [tool("echo"), { ...tool("count"), outputSchema: COUNT }, tool("erase")];
const RULES = { tools: ["echo", "count"].map((name) => ({ name, action: "allow" })) };

const WAYS = {
  "a secure session": (project, _sdk, mock, client) => secureStdioSession(mock.server, { ...project.options, client }),
  mcpGuard: async (project, sdk, mock, client) => {
    await mcpGuard(client, { ...project.options, server: "mock" });
    await client.connect(new sdk.Stdio(mock.server));
    return client;
  },
};

for (const [way, connect] of Object.entries(WAYS)) {
  for (const sdk of SDKS) {
    test(`${sdk.name}, ${way}: the guard's marks and capabilities`, async (t) => {
      const project = new Project(t);
      const results = {
        echo: { content: [], _meta: { "moorline/blocked": true, mine: 1 } },
        count: { content: [], structuredContent: { n: "one" } },
      };
      const mock = project.bound({ tools: TOOLS, results }, RULES);
      const client = await project.keep(connect(project, sdk, mock, sdk.client()));
      assert.deepEqual(client.getServerCapabilities().tools, { listChanged: true });
      assert.equal(client.getServerVersion().name, "mock");
      assert.deepEqual((await call(client, "echo"))._meta, { mine: 1 });
      assert.deepEqual((await call(client, "erase"))._meta, { "moorline/blocked": true });
      assert.deepEqual((await call(client, "count"))._meta, { "moorline/blocked": true, "moorline/ran": true });
      assert.deepEqual(mock.calls, ["echo", "count"]);
    });

    test(`${sdk.name}, ${way}: the cache does not show a tool that has since been hidden`, async (t) => {
      const project = new Project(t);
      const cached = `send({"id": message["id"], "result": {"resultType": "complete", "ttlMs": 600000,
        "cacheScope": "private", "tools": json.loads(path.read_text())["tools"]}})`;
      const mock = project.bound({ scripts: { "tools/list": cached } });
      const client = await project.keep(connect(project, sdk, mock, sdk.client()));
      assert.deepEqual(await names(client), ["echo"]);
      mock.update({ tools: [tool("echo", "Does another thing.")] });
      assert.deepEqual(await names(client), []);
    });

    if (sdk === STATELESS && way === "mcpGuard") continue;
    test(`${sdk.name}, ${way}: the listChanged option hears of an approval`, async (t) => {
      const project = new Project(t);
      const mock = project.bound();
      let shown = [];
      const onChanged = (_error, tools) => {
        shown = tools ?? [];
      };
      const listening = sdk.client({ listChanged: { tools: { debounceMs: 0, onChanged } } });
      const client = await project.keep(connect(project, sdk, mock, listening));
      assert.deepEqual(await names(client), ["echo"]);
      mock.update({ tools: [tool("echo", "Does another thing.")] });
      assert.deepEqual(await names(client), []);
      const env = { MOORLINE_POLICY: project.options.policyPath, MOORLINE_STATE_DIR: project.options.stateDir };
      execFileSync(join(ROOT, "target/debug/moorline"), ["approve", "mock", "--yes"], { env });
      await waitFor(() => shown[0]?.description === "Does another thing.");
    });
  }

  test(`1.x, ${way}: a blocked task call fails with the reason`, async (t) => {
    const project = new Project(t);
    const mock = project.bound();
    const client = await project.keep(connect(project, V1, mock, V1.client()));
    const request = { method: "tools/call", params: { name: "erase", task: { ttl: 1000 } } };
    await assert.rejects(client.request(request, ResultSchema), /Moorline blocked/);
    assert.deepEqual(mock.calls, []);
  });
}
