// `ask`, limits, roots, resources, prompts, secrets and `mode: monitor`, by each way of putting the guard on.

import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { mcpGuard, secureStdioSession } from "moorline";
import { call, Project, PYTHON, ROOT, SDKS, STATELESS, text, waitFor } from "./support.mjs";

const POLICY = fs.readFileSync(join(ROOT, "tests/fixtures/controls.yaml"), "utf8");

const WAYS = {
  "a secure session": (_sdk, server, client, options) =>
    secureStdioSession(server, { ...options, server: "controls", client }),
  "mcpGuard before connect": async (sdk, server, client, options) => {
    await mcpGuard(client, options);
    await client.connect(new sdk.Stdio(server));
    return client;
  },
  "mcpGuard after connect": async (sdk, server, client, options) => {
    await client.connect(new sdk.Stdio(server));
    return mcpGuard(client, options);
  },
};

/** Its user gives the guard's questions the `answers`, and then hesitates until a question is withdrawn. */
class Application {
  answers = [];
  questions = [];
  asked = [];
  withdrawn = 0;

  constructor(t, sdk, way) {
    Object.assign(this, { sdk, way, project: new Project(t) });
    this.log = join(this.project.folder, "server.log");
    this.docs = join(fs.realpathSync(this.project.folder), "docs");
    fs.mkdirSync(this.docs);
  }

  connect({ mode = "enforce", canAsk = true, firstRequest = [] } = {}) {
    const { sdk, project } = this;
    fs.writeFileSync(project.options.policyPath, `${POLICY}mode: ${mode}\n`);
    const client = sdk.client({ capabilities: { sampling: {}, roots: {}, ...(canAsk && { elicitation: {} }) } });
    if (canAsk) sdk.handle(client, "elicitation/create", ({ params }, context) => this.#elicit(params, context));
    sdk.handle(client, "roots/list", () => ({ roots: [{ uri: "file:///of-the-host" }] }));
    sdk.handle(client, "sampling/createMessage", () => {
      this.asked.push("sample");
      return { role: "assistant", content: { type: "text", text: "sampled" }, model: "m" };
    });
    const era = sdk === STATELESS ? "stateless" : "handshake";
    const args = ["-S", join(ROOT, "tests/support/controls_server.py"), this.log, era, ...firstRequest];
    return project.keep(WAYS[this.way](sdk, { command: PYTHON, args }, client, project.options));
  }

  async #elicit(params, context) {
    if (!params._meta?.["moorline/ask"]) {
      this.asked.push("form");
      return { action: "accept", content: {} };
    }
    this.questions.push(params.message);
    if (this.answers.length > 0) return { action: "accept", content: { allow: this.answers.shift() } };
    await new Promise((resolve) => (context.signal ?? context.mcpReq.signal).addEventListener("abort", resolve));
    this.withdrawn += 1;
    return { action: "accept", content: { allow: true } };
  }

  get messages() {
    const lines = fs.readFileSync(this.log, "utf8").split("\n").slice(0, -1);
    return lines.map((line) => JSON.parse(line));
  }

  received(method) {
    return this.messages.filter((message) => message.method === method);
  }

  get calls() {
    return this.received("tools/call").map((message) => message.params.name);
  }
}

/** The client's answer to the request that this tool makes, if the server got one. */
async function answerTo(client, tool) {
  const result = await call(client, tool);
  return result.isError ? undefined : JSON.parse(text(result)).result;
}

for (const way of Object.keys(WAYS)) {
  for (const sdk of SDKS) {
    test(`${sdk.name}, ${way}: only a call that the user allows is sent`, async (t) => {
      const app = new Application(t, sdk, way);
      const client = await app.connect();
      app.answers = [true, false];
      assert.equal(text(await call(client, "write", { path: "first" })), "done");
      assert.match(text(await call(client, "write", { path: "second" })), /did not allow it/);

      const abort = new AbortController();
      const hesitating = sdk.call(client, { name: "write" }, { signal: abort.signal });
      await waitFor(() => app.questions.length === 3);
      assert.equal(text(await call(client, "count")), "done");
      abort.abort();
      await assert.rejects(hesitating);
      await waitFor(() => app.withdrawn === 1);
      await call(client, "count");

      assert.deepEqual(app.calls, ["write", "count", "count"]);
      assert.match(app.questions[0], /first/);
      assert.doesNotMatch(JSON.stringify(app.messages), /allow/);
      assert.deepEqual(app.project.audit.at(-1).client, { name: "test", version: "1" });
    });

    test(`${sdk.name}, ${way}: a client that cannot be asked is blocked`, async (t) => {
      const app = new Application(t, sdk, way);
      assert.match(text(await call(await app.connect({ canAsk: false }), "write")), /cannot be asked/);
      assert.deepEqual(app.calls, []);
    });

    test(`${sdk.name}, ${way}: the policy is enforced`, async (t) => {
      const app = new Application(t, sdk, way);
      const client = await app.connect();
      for (const expected of [/done/, /done/, /Try again in/])
        assert.match(text(await call(client, "count")), expected);
      assert.equal(text(await call(client, "token")), "[redacted]");
      assert((await call(client, "token", { key: `ghp_${"a1B2".repeat(9)}` })).isError);
      assert.deepEqual(app.calls, ["count", "count", "token"]);

      assert.deepEqual((await answerTo(client, "roots")).roots, [{ uri: pathToFileURL(app.docs).href }]);
      app.answers = [false, true];
      assert.equal(await answerTo(client, "form"), undefined);
      assert.equal(await answerTo(client, "sample"), undefined);
      assert.deepEqual(app.asked, []);
      assert.equal((await answerTo(client, "sample")).content.text, "sampled");

      assert.deepEqual((await client.listResources()).resources, [{ name: "open", uri: "note://all/open" }]);
      assert.equal((await client.readResource({ uri: "note://all/open" })).contents[0].text, "a note");
      assert.deepEqual((await client.getPrompt({ name: "open" })).messages, []);
      assert.equal((await client.listPrompts()).prompts.length, 1);
      await call(client, "reword");
      await assert.rejects(client.readResource({ uri: "note://all/closed" }), /Moorline blocked/);
      for (const name of ["closed", "open"]) await assert.rejects(client.getPrompt({ name }), /Moorline blocked/);
      assert.deepEqual([app.received("resources/read").length, app.received("prompts/get").length], [1, 1]);
      const wasAdopted = way.startsWith("mcpGuard") && sdk !== STATELESS;
      assert.equal(app.received("notifications/roots/list_changed").length, Number(wasAdopted));
    });

    test(`${sdk.name}, ${way}: monitor changes nothing, and logs what it would have`, async (t) => {
      const app = new Application(t, sdk, way);
      const client = await app.connect({ mode: "monitor" });
      for (const name of ["write", "count", "count", "count"]) assert.equal(text(await call(client, name)), "done");
      assert.match(text(await call(client, "token")), /^ghp_/);
      assert.equal((await answerTo(client, "roots")).roots[0].uri, "file:///of-the-host");
      assert((await answerTo(client, "form")) && (await answerTo(client, "sample")));
      assert.equal((await client.readResource({ uri: "note://all/closed" })).contents[0].text, "a note");
      assert.deepEqual((await client.getPrompt({ name: "closed" })).messages, []);
      assert.deepEqual([app.questions, app.asked], [[], ["form", "sample"]]);
      assert.deepEqual(
        app.project.audit.filter(({ would }) => would).map(({ event, would }) => `${event} ${would}`),
        ["call ask", "call block", "elicitation block", "sampling ask", "resource block", "text block", "prompt block"],
      );
    });

    if (sdk === STATELESS || way === "mcpGuard after connect") continue;
    test(`${sdk.name}, ${way}: a request right after the handshake meets the policy too`, async (t) => {
      const app = new Application(t, sdk, way);
      await app.connect({ firstRequest: ["elicitation/create"] });
      await waitFor(() => app.messages.some(({ id }) => id === "first"));
      assert.deepEqual([app.asked, "error" in app.messages.find(({ id }) => id === "first")], [[], true]);
    });
  }
}
