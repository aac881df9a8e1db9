// One policy with every control, under the official clients: through the command, the library and mcpGuard.

import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { mcpGuard, secureStdioSession } from "moorline";
import { call, names, Project, PYTHON, ROOT, SDKS, text } from "./support.mjs";

const ENTRY = JSON.parse(fs.readFileSync(join(ROOT, "tests/support/notes_entry.json")));

const DOORS = {
  async command({ options }, sdk, client) {
    const command = process.env.MOORLINE_BIN ?? join(ROOT, "target/debug/moorline");
    const env = { MOORLINE_POLICY: options.policyPath, MOORLINE_STATE_DIR: options.stateDir };
    await client.connect(new sdk.Stdio({ command, args: ["run", "notes"], env }));
    return client;
  },
  library: ({ options }, _sdk, client, server) => secureStdioSession(server, { ...options, client }),
  async mcpGuard({ options }, sdk, client, server) {
    await client.connect(new sdk.Stdio(server));
    return mcpGuard(client, { ...options, server: "notes" });
  },
};

/** A client whose user answers the guard's questions with `person.allow`, and the server's with a title. */
function clientOf(sdk, person) {
  const client = sdk.client({ capabilities: { elicitation: {}, sampling: {}, roots: {} } });
  sdk.handle(client, "elicitation/create", ({ params }) => {
    if (!params.requestedSchema.properties.allow) return { action: "accept", content: { title: "Monday" } };
    person.questions.push(params.message);
    return { action: "accept", content: { allow: person.allow } };
  });
  sdk.handle(client, "sampling/createMessage", () => {
    person.samples += 1;
    return { role: "assistant", content: { type: "text", text: "short" }, model: "m" };
  });
  sdk.handle(client, "roots/list", () => ({ roots: [{ uri: "file:///" }] }));
  return client;
}

for (const sdk of SDKS) {
  for (const [door, open] of Object.entries(DOORS)) {
    test(`${sdk.name}, ${door}: each control lets the honest request through and stops its twin`, async (t) => {
      const project = new Project(t);
      const [log, docs] = ["done.txt", "docs"].map((name) => join(fs.realpathSync(project.folder), name));
      fs.mkdirSync(docs);
      const server = { command: PYTHON, args: [join(ROOT, "tests/support/notes_server.py"), log] };
      project.policy({ notes: { transport: { type: "stdio", ...server }, ...ENTRY } });
      const person = { allow: true, questions: [], samples: 0 };
      const client = await project.keep(open(project, sdk, clientOf(sdk, person), server));
      const says = async (name, args) => text(await call(client, name, args));

      assert.deepEqual(await names(client), ["count", "settings", "folders", "summary", "write"]);
      assert.match(await says("erase"), /^Moorline blocked/);
      assert.deepEqual([await says("count"), await says("count")], ["count", "count"]);
      assert.match(await says("count"), /^Moorline blocked/);
      assert.equal(await says("folders"), pathToFileURL(docs).href);
      assert.equal(await says("settings"), "key: [redacted]");
      assert.match(await says("write", { path: log }), /Only in docs/);
      const { resources } = await client.listResources();
      const { prompts } = await client.listPrompts();
      assert.deepEqual(
        [...resources.map((it) => it.uri), ...prompts.map((it) => it.name)],
        ["notes://public/a", "review"],
      );
      await client.getPrompt({ name: "review" });
      await assert.rejects(client.getPrompt({ name: "purge" }), /Moorline/);
      await assert.rejects(client.readResource({ uri: "notes://private/a" }), /Moorline/);
      assert.deepEqual(person.questions, []);

      const note = { path: join(docs, "a.md") };
      assert.equal(await says("write", note), "write Monday");
      assert.equal(await says("summary"), "summary short");
      await client.readResource({ uri: "notes://public/a" });
      assert.equal(person.questions.length, 3);

      person.allow = false;
      assert.match(await says("write", note), /^Moorline blocked/);
      await assert.rejects(client.readResource({ uri: "notes://public/a" }), /Moorline/);
      // In the handshake era the server gets the refusal, and passes it on as it likes.
      assert.match(await says("summary").catch(String), /Moorline/);
      assert.deepEqual([person.questions.length, person.samples], [6, 1]);
      assert.equal(fs.readFileSync(log, "utf8"), "count\ncount\nreview\nwrite Monday\nsummary short\npublic\n");
    });
  }
}
