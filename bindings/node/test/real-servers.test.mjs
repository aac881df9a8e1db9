// Real servers, over all three transports.

import assert from "node:assert/strict";
import { test } from "node:test";
import { secureHttpSession, secureSseSession, secureStdioSession, TransportSpoofingError } from "moorline";
import { ALLOW_ALL, call, EVERYTHING, httpServer, Project, PYTHON, STATELESS, text, V1, V2 } from "./support.mjs";

const TRANSPORTS = {
  stdio: async () => [secureStdioSession, { command: process.execPath, args: [EVERYTHING, "stdio"] }],
  sse: async (project) => [secureSseSession, `${await project.everything("sse")}/sse`],
  http: async (project) => [secureHttpSession, new URL("/mcp", await project.everything("streamableHttp"))],
};

for (const sdk of [V1, V2]) {
  for (const [type, start] of Object.entries(TRANSPORTS)) {
    test(`${sdk.name}, ${type}: calls, sampling, elicitation and roots pass`, async (t) => {
      const project = new Project(t);
      const [secure, server] = await start(project);
      const transport = type === "stdio" ? { type, ...server } : { type, url: server };
      project.policy({ everything: { transport, tools: [{ name: "get-env", action: "block" }, ...ALLOW_ALL] } });
      const client = sdk.client({ capabilities: { sampling: {}, elicitation: {}, roots: {} } });
      const content = { type: "text", text: "a sample" };
      sdk.handle(client, "sampling/createMessage", () => ({ role: "assistant", model: "m", content }));
      sdk.handle(client, "elicitation/create", () => ({ action: "accept", content: { name: "Ada" } }));
      sdk.handle(client, "roots/list", () => ({ roots: [{ uri: "file:///a-root" }] }));
      await project.keep(secure(server, { ...project.options, client }));

      assert.equal(text(await call(client, "echo", { message: "hi" })), "Echo: hi");
      assert.match(text(await call(client, "get-env")), /Moorline blocked/);
      assert.match(text(await call(client, "trigger-sampling-request", { prompt: "p" })), /a sample/);
      assert.match(text(await call(client, "trigger-elicitation-request")), /Ada/);
      assert.match(text(await call(client, "get-roots-list")), /a-root/);
      assert((await client.listResources()).resources.length > 0);
    });
  }
}

test("a real server of the stateless era answers", async (t) => {
  const project = new Project(t);
  const server = { command: PYTHON, args: ["-m", "mcp_server_time"] };
  project.policy({ time: { transport: { type: "stdio", ...server }, tools: ALLOW_ALL } });
  const client = await project.keep(secureStdioSession(server, { ...project.options, client: STATELESS.client() }));
  assert.equal(client.getProtocolEra(), "modern");
  assert.match(text(await call(client, "get_current_time", { timezone: "UTC" })), /datetime/);
});

test("headers reach the bound URL, and another URL gets nothing", async (t) => {
  const project = new Project(t);
  const [real, other] = [await project.keep(httpServer("127.0.0.1")), await project.keep(httpServer("127.0.0.1"))];
  const url = ({ port }) => `http://127.0.0.1:${port}/mcp`;
  project.policy({ remote: { transport: { type: "http", url: url(real) }, tools: ALLOW_ALL } });
  for (const headers of [{ Authorization: "Bearer t" }, new Headers({ Authorization: "Bearer t" })]) {
    const options = { ...project.options, headers };
    await assert.rejects(secureHttpSession(url(other), options), TransportSpoofingError);
    const client = await project.keep(secureHttpSession(url(real), { ...options, client: STATELESS.client() }));
    await call(client, "where", { region: "eu" });
    assert.equal(real.requests.at(-1).headers.authorization, "Bearer t");
    assert.equal(real.requests.at(-1).headers["mcp-param-region"], "eu");
  }
  assert.deepEqual(other.requests, []);
});
